"""Runs steps of the plan. Each stage is imported when it is first used, as the libraries load slowly."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platform_data_assets._erase.gate import writing_session
from platform_data_assets._plan.reports import (
    after_mending,
    failure_message,
    has_read_its_source,
    merged,
    not_built,
)
from platform_data_assets._plan.steps import (
    RAW_LOGS,
    RAW_PERMISSIONS,
    RAW_REFERENCE,
    PlanStep,
    RunPlan,
    StepOutput,
)
from platform_data_assets.config._settings.site_sign_ins import site_sign_ins
from platform_data_assets.config.project import Project
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.hours import Window
from platform_data_assets.report import Report
from platform_data_assets.storage.store import Store
from platform_data_assets.transform._logs.ahead import TransformAhead

if TYPE_CHECKING:
    from platform_data_assets.extract.extractor import Extractor
    from platform_data_assets.ingest.job_run import Preview
    from platform_data_assets.load._hyper_file.head_start import HeadStart


@dataclass(frozen=True)
class StageOptions:
    """What a command asks of the stages, beyond the settings."""

    extractions: Sequence[Settings] | None = None
    """In place of the project's extraction jobs."""
    scan: bool = False
    """Look through `extract/` before transforming, so that files put there by other means count too."""
    output: Path | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    full: bool = False
    preview: "Preview | None" = None
    """Makes ingestion a dry run, and is shown each load."""


class PlanExecutor:
    """One run's work. A step that fails gives a report, and those after it work on what the store holds."""

    def __init__(self, project: Project, store: Store, options: StageOptions | None = None) -> None:
        self.project, self.store, self._options = project, store, options or StageOptions()
        self.reports: list[Report] = []
        self.fatal: BaseException | None = None
        """A refused sign-in, an unusable store or an interrupt. No later step does anything."""
        self._to_come: dict[str, PlanStep] = {}
        """The steps of `execute` that have not started, which is what work can be done ahead for."""
        self._is_alone = False
        self._is_scanned = not self._options.scan
        self._ahead = TransformAhead(project.settings, [])
        self._head_start: HeadStart | None = None
        self._signed_in = ExitStack()
        self._extractor: tuple[Settings, Extractor] | None = None

    @contextmanager
    def session(self) -> Iterator[Self]:
        store, is_dry = self.store, self._options.preview
        entered = store.session() if is_dry else writing_session(store, lambda: self.project)
        # A dry run must not create a store.
        with nullcontext() if is_dry and not store.exists() else entered, ExitStack() as ending:
            ending.callback(lambda: self._head_start.close() if self._head_start else None)
            ending.callback(lambda: self._ahead.close())
            ending.callback(self._sign_out)
            yield self

    def execute(self, plan: RunPlan, run_steps: Callable[[RunPlan], None] | None = None) -> list[Report]:
        """Run all of `plan`. Raises only what stops every step, or the failure of a step that is alone.

        `run_steps` is an orchestrator that calls `run` for each step, in the graph's order.
        """
        run_steps = run_steps or self._run_in_order
        self._to_come = {step.name: step for step in plan.steps}
        self._is_alone = len(plan.steps) == 1
        self._transform_ahead(plan)
        with self.session():
            run_steps(plan)
            # A stage that meets damage in its input marks it, for the step that owns it to build again.
            if (
                any(report.errors for report in self.reports)
                and len({step.stage for step in plan.steps}) > 1
                and self.has_damaged_parts()
            ):
                before, self.reports = self.reports, []
                done = {report.name for report in before if has_read_its_source(report)}
                run_steps(plan.select(plan.outputs.keys() - done))
                self.reports = after_mending(before, self.reports, done)
        return self.reports

    def run(
        self,
        step: PlanStep,
        *,
        windows: Sequence[Window | None] = (None,),
        hours: Collection[str] | None = None,
        params: Mapping[str, str] | None = None,
    ) -> list[Report]:
        """An extract lists `windows`, and the log pipelines build `hours`. None is whatever is new."""
        self._begin_a_load(step)
        self._to_come.pop(step.name, None)
        if step.keys == [RAW_PERMISSIONS]:
            return self.attempt(RAW_PERMISSIONS, self._permissions)
        if step.stage == "extract":
            report = self.extract(step.keys[0], partial(_pull, step.keys[0], windows))
            return [self._with_imported(report) if step.keys == [RAW_LOGS] else report]
        reports = [not_built(output) for output in step.outputs if output.fault or output.held]
        self.reports += reports
        outputs = [output for output in step.outputs if not (output.fault or output.held)]
        # A model builds all of its outputs or none.
        if not outputs or (reports and step.stage == "model"):
            return reports
        work: Callable[[], list[Report]]
        mapping = outputs[0].mapping
        match step.stage:
            case "transform" if step.partitioned:
                name, work = "transform", partial(self._pipelines, outputs, hours)
            case "transform":
                name, work = mapping.output_dir, partial(self._entities, outputs)
            case "ingest":
                name, work = mapping.asset_key, partial(self._ingest, outputs[0], params)
            case "model":
                name, work = f"models/{mapping.model_name}", partial(self._model, outputs[0])
            case "alert":
                name, work = outputs[0].key, partial(self._alert, outputs[0])
            case _:
                name, work = f"{mapping.target.type}/{mapping.load_name}", partial(self._load, outputs)
        return reports + self.attempt(name, work)

    def extract(self, name: str, pull: Callable[["Extractor"], Report]) -> Report:
        """One report over every extraction job."""
        total = Report(name)
        try:
            for settings in (job for job in self._jobs if not (self.fatal or job.only_imports)):
                total = merged(total, pull(self._extractor_for(settings)))
        except PlatformDataError as error:
            self.fatal = error
        except Exception as error:
            self.fatal = PlatformDataError(failure_message(error))
        finally:
            if not any(step.stage == "extract" for step in self._to_come.values()):
                self._sign_out()
        self.reports.append(total)
        return total

    def attempt(self, name: str, work: Callable[[], list[Report]]) -> list[Report]:
        """The reports of `work`, or one called `name` with its failure."""
        # Other runs on this token need not wait for work that makes no request.
        self._sign_out()
        try:
            reports = [] if self.fatal else work()
        except Exception as error:
            if self._is_alone:
                raise
            reports = [Report(name)]
            reports[0].fail(failure_message(error))
        self.reports += reports
        return reports

    def _run_in_order(self, plan: RunPlan) -> None:
        for step in plan.in_order():
            self.run(step)
            if self.fatal:
                raise self.fatal

    @property
    def _jobs(self) -> Sequence[Settings]:
        return self._options.extractions or self.project.extractions

    def _with_imported(self, report: Report) -> Report:
        """After the API's files, so that those stay as they were delivered."""
        settings = self.project.settings
        if settings.import_from and not self.fatal and any("activity_log" in job.kinds for job in self._jobs):
            from platform_data_assets.extract._import.run import import_logs

            self._sign_out()
            try:
                import_logs(self.store, settings, report)
            except Exception as error:
                report.fail(failure_message(error))
        return report

    def _permissions(self) -> list[Report]:
        report, settings = Report(RAW_PERMISSIONS), self.project.settings
        if any("snapshots" in job.kinds for job in self._jobs) and (sign_ins := site_sign_ins(settings)):
            from platform_data_assets.extract._permissions.pull import pull_permissions

            pull_permissions(self.store, settings, sign_ins, report)
        return [report]

    def _pipelines(self, outputs: list[StepOutput], hours: Collection[str] | None) -> list[Report]:
        from platform_data_assets.transform._logs.run import transform_logs

        self._scan()
        mappings = [output.mapping for output in outputs]
        return transform_logs(self.store, mappings, hours, self._options.output, self._ahead.finish())

    def _entities(self, outputs: list[StepOutput]) -> list[Report]:
        from platform_data_assets.transform.entities import transform_entities

        self._scan()
        mapping, names = outputs[0].mapping, [output.part for output in outputs]
        # Asked for all, it also takes the entities that no mapping names yet.
        some = names if len(names) < len(mapping.entities) else None
        reports = transform_entities(self.store, mapping, some, output=self._options.output)
        if self._options.scan and not self.store.datasets(mapping.output_dir):
            reports[0].warn(f"No file matches the mapping {mapping.output_filename}, so its output is empty.")
        return reports

    def _scan(self) -> None:
        from platform_data_assets.storage._raw.files import RawFiles

        if not self._is_scanned:
            RawFiles(self.store).scan()
            self._is_scanned = True

    def _ingest(self, output: StepOutput, params: Mapping[str, str] | None) -> list[Report]:
        from platform_data_assets.ingest.run import run_job

        asked, endpoints = self._options, self.project.endpoints
        arguments = self.store, output.mapping, endpoints, params or asked.params, bool(asked.preview)
        return [run_job(*arguments, full=asked.full, preview=asked.preview)]

    def _model(self, output: StepOutput) -> list[Report]:
        from platform_data_assets.models.run import run_model

        return run_model(self.store, output.mapping, self.project.settings)

    def _alert(self, output: StepOutput) -> list[Report]:
        from platform_data_assets._alerts.delivery import deliver

        return deliver(self.store, output.mapping, self.project.settings, output.key)

    def _load(self, outputs: list[StepOutput]) -> list[Report]:
        from platform_data_assets.load.run import load

        mapping, tables = outputs[0].mapping, [output.part for output in outputs]
        begun = self._head_start.finish(mapping) if self._head_start else None
        some = tables if len(tables) < len(mapping.tables) else None
        return load(self.store, mapping, self.project.settings, some, begun)

    def _transform_ahead(self, plan: RunPlan) -> None:
        """Transform the logs that have arrived while the rest are downloaded."""
        if RAW_LOGS not in plan.outputs:
            return
        settings = self.project.settings
        # The second process finds the store by the settings, so it is of no use for any other store.
        if self.store.backend.location == Store.open(settings).backend.location:
            readers = [output.mapping for output in plan.outputs.values() if RAW_LOGS in output.deps]
            self._ahead = TransformAhead(settings, readers)

    def _begin_a_load(self, step: PlanStep) -> None:
        """Open the next Hyper file as soon as there is news, and draft it while the models run."""
        steps = self._to_come.values()
        transformed = step.stage == "model" and not any(each.stage == "transform" for each in steps)
        has_news = step.stage != "load" and any(report.counts["files"] for report in self.reports)
        loaders = (each.outputs[0].mapping for each in steps if each.stage == "load" and not each.is_broken)
        mapping = next((each for each in loaders if each.target.capabilities.replaces_file), None)
        if mapping and (transformed or has_news) and not (self._head_start or self.fatal):
            # If Hyper's library cannot load, the load says so, and the other steps still run.
            with suppress(Exception):
                from platform_data_assets.load._hyper_file.head_start import HeadStart

                settings = self.project.settings
                self._head_start = HeadStart(self.store, mapping, settings, transformed=transformed)
        elif self._head_start and transformed:
            self._head_start.write_tables()

    def has_damaged_parts(self) -> bool:
        views = (dataset.read() for dataset in self.store.datasets())
        return any(not summary.fingerprint for view in views for summary in view.summaries.values())

    def _extractor_for(self, settings: Settings) -> "Extractor":
        from platform_data_assets.extract.extractor import Extractor

        if self._extractor is None or self._extractor[0] is not settings:
            self._sign_out()
            extractor = Extractor(
                self.store, settings, keep_all=self.project.history_entities, on_logs=self._ahead.arrived
            )
            self._extractor = settings, self._signed_in.enter_context(extractor)
        return self._extractor[1]

    def _sign_out(self) -> None:
        self._extractor = None
        self._signed_in.close()


def _pull(key: str, windows: Sequence[Window | None], source: "Extractor") -> Report:
    if key == RAW_REFERENCE:
        return source.reference()
    total = Report(key)
    for window in windows:
        total = merged(total, source.activity_log(window) if key == RAW_LOGS else source.snapshots(window))
    return total
