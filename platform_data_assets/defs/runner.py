"""`platform-data run`: every asset, in this process, with no daemon."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from platform_data_assets.config.project import Project
from platform_data_assets.defs.assets import build_assets, build_resources
from platform_data_assets.defs.blueprint import Blueprint
from platform_data_assets.defs.graph import Graph
from platform_data_assets.defs.stages import Stages, merged
from platform_data_assets.errors import ConfigError
from platform_data_assets.report import Report
from platform_data_assets.storage.store import Store

_NO_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def run_all(project: Project, store: Store | None = None, *, ephemeral: bool = False) -> list[Report]:
    """Bring everything up to date. Raises only what stops every stage, such as a refused sign-in.

    The run is recorded in the instance at DAGSTER_HOME, if that is set and `ephemeral` is not.
    """
    stages = Stages(project, store or Store.open(project.settings), stay_signed_in=True)
    home = None if ephemeral else os.environ.get("DAGSTER_HOME")
    with _instance(home) as instance, stages.session():
        runner = _Runner(Blueprint(project, deployed=False, shown=bool(home)), stages, instance)
        reports = runner.run(runner.graph.keys)
        if any(report.errors for report in reports) and stages.has_damaged_parts():
            reports = _after_mending(reports, runner.run(runner.rebuildable(reports)))
    return reports


class _Runner:
    def __init__(self, plan: Blueprint, stages: Stages, instance: dg.DagsterInstance) -> None:
        self._stages, self._instance = stages, instance
        assets = build_assets(plan)
        self.graph = Graph(assets)
        self._steps = {a.op.name: a.keys for a in assets if isinstance(a, dg.AssetsDefinition)}
        self._job = dg.Definitions(
            assets,
            jobs=[dg.define_asset_job("platform_data_run")],
            resources=build_resources(plan, stages),
            loggers={"silent": _silent},
        ).resolve_job_def("platform_data_run")

    def run(self, keys: set[dg.AssetKey]) -> list[Report]:
        """Dagster abandons the steps behind a failed one, so those get a run of their own."""
        first = len(self._stages.reports)
        while keys:
            selection = None if keys == self.graph.keys else list(keys)
            result = self._job.execute_in_process(
                {"loggers": {"silent": {}}}, self._instance, raise_on_error=False, asset_selection=selection
            )
            if self._stages.fatal:
                raise self._stages.fatal
            self._stages.reports += _faults(result)
            started = {event.step_key for event in result.all_events if event.is_step_start}
            left = keys.difference(*(self._steps.get(name or "", ()) for name in started))
            keys = left if left < keys else set()
        return self._stages.reports[first:]

    def rebuildable(self, reports: list[Report]) -> set[dg.AssetKey]:
        """Everything but the extracts, and the ingestion jobs that went well: those would read again."""
        done = {report.name for report in reports if not report.errors}
        again = {
            key for key in self.graph.keys if key.path[0] != "ingest" or key.to_user_string() not in done
        }
        return again - self.graph.extracts


def _faults(result: dg.ExecuteInProcessResult) -> Iterator[Report]:
    """The failures that no stage reported: those of Dagster, and of the code around the stages."""
    for event in result.get_step_failure_events():
        error = event.step_failure_data.error
        if error and error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if error and error.cls_name != "Failure":
            report = Report(str(event.step_key))
            report.fail(f"Unexpected error.\n{error.to_string()}")
            yield report
    if not result.success and not result.get_step_failure_events():
        # Between two steps, only an interrupt ends a run.
        raise KeyboardInterrupt


def _after_mending(before: list[Report], after: list[Report]) -> list[Report]:
    """The work of both passes, with the failures of the second."""
    reports: dict[str, Report] = {}
    for report in before:
        if not report.name.startswith("extract/"):
            report.errors, report.missing, report.checks = [], [], {}
    for report in (*before, *after):
        reports[report.name] = merged(reports.get(report.name, Report(report.name)), report)
    return list(reports.values())


@dg.logger
def _silent(context: dg.InitLoggerContext) -> logging.Logger:
    """The stages log through Python's own logging, which the command shows and keeps."""
    return logging.Logger("platform_data_run", logging.CRITICAL + 1)


@contextmanager
def _instance(home: str | None) -> Iterator[dg.DagsterInstance]:
    if home and not Path(home).expanduser().is_dir():
        raise ConfigError(f"DAGSTER_HOME is {home}, which is no folder. Create it, or unset the variable.")
    if home:
        # Capturing the output would take the terminal, and so the progress bars, from the command.
        overrides = {"compute_logs": _NO_COMPUTE_LOGS}
        instance = dg.DagsterInstance.local_temp(str(Path(home).expanduser().resolve()), overrides)
    else:
        instance = dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})
    with instance:
        yield instance
