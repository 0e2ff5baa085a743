"""Executes assets in this process, quietly, and goes on past a step that fails."""

import logging
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from platform_data_assets.defs.assets import build_assets, build_resources
from platform_data_assets.defs.blueprint import Blueprint
from platform_data_assets.defs.graph import Graph
from platform_data_assets.defs.stages import Stages
from platform_data_assets.errors import ConfigError
from platform_data_assets.report import Report

_JOB = "platform_data_run"
_NO_TELEMETRY = {"telemetry": {"enabled": False}}
_BOOKKEEPING = {"STEP_INPUT", "STEP_OUTPUT", "LOADED_INPUT", "HANDLED_OUTPUT", "ASSET_FAILED_TO_MATERIALIZE"}


class InProcess:
    """`home` is a DAGSTER_HOME to record the runs in. The caller disposes of `instance`."""

    def __init__(self, stages: Stages, home: str | None) -> None:
        self._stages = stages
        plan = Blueprint(stages.project, deployed=False, shown=bool(home))
        assets = build_assets(plan)
        self._graph = Graph(assets)
        self._steps = {a.op.name: a.keys for a in assets if isinstance(a, dg.AssetsDefinition)}
        self._job = dg.Definitions(
            assets,
            jobs=[dg.define_asset_job(_JOB)],
            # No asset uses the default IO manager, but Dagster would import and start it.
            resources={**build_resources(plan, stages), "io_manager": dg.mem_io_manager},
            loggers={"silent": _silent},
        ).resolve_job_def(_JOB)
        self.instance = _instance_at(home) if home else _ephemeral_instance()
        # Storing an event takes from 2 to 40 ms, and there are several for each asset.
        self.instance.should_store_event = _is_shown if home else _gives_run_status  # type: ignore[method-assign]

    def run(self, without: frozenset[str] = frozenset()) -> list[Report]:
        """Dagster abandons the steps behind a failed one, so those get a run of their own."""
        keys = {key for key in self._graph.keys if key.to_user_string() not in without}
        first = len(self._stages.reports)
        while keys:
            result = self._job.execute_in_process(
                {"loggers": {"silent": {}}},
                self.instance,
                raise_on_error=False,
                asset_selection=None if keys == self._graph.keys else list(keys),
            )
            if self._stages.fatal:
                raise self._stages.fatal
            self._stages.reports += _faults(result)
            started = {event.step_key for event in result.all_events if event.is_step_start}
            left = keys.difference(*(self._steps.get(name or "", ()) for name in started))
            keys = left if left < keys else set()
        return self._stages.reports[first:]


def _faults(result: dg.ExecuteInProcessResult) -> Iterator[Report]:
    """The failures that no stage reported: those of Dagster, and of the code around the stages."""
    failures = result.get_step_failure_events()
    for event in failures:
        error = event.step_failure_data.error
        if error and error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if error and error.cls_name != "Failure":
            report = Report(str(event.step_key))
            report.fail(f"Unexpected error.\n{error.to_string()}")
            yield report
    if not result.success and not failures:
        # Between two steps, only an interrupt ends a run.
        raise KeyboardInterrupt


@dg.logger
def _silent(context: dg.InitLoggerContext) -> logging.Logger:
    """The stages log through Python's own logging, which the command shows and keeps."""
    return logging.Logger(_JOB, logging.CRITICAL + 1)


def _instance_at(home: str) -> dg.DagsterInstance:
    folder = Path(home).expanduser().resolve()
    if not folder.is_dir():
        raise ConfigError(f"DAGSTER_HOME is {home}, which is no folder. Create it, or unset the variable.")
    # Capturing the output would take the terminal, and so the progress bars, from the command.
    no_capture = {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
    return dg.DagsterInstance.local_temp(str(folder), {"compute_logs": no_capture, **_NO_TELEMETRY})


def _ephemeral_instance() -> dg.DagsterInstance:
    return dg.DagsterInstance.ephemeral(settings=_NO_TELEMETRY)


def _gives_run_status(event: dg.EventLogEntry) -> bool:
    """Nobody can read an ephemeral instance, so it needs no other event."""
    return event.dagster_event is not None and event.dagster_event.is_job_event


def _is_shown(event: dg.EventLogEntry) -> bool:
    return event.dagster_event is None or event.dagster_event.event_type_value not in _BOOKKEEPING
