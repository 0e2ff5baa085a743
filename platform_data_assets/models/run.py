"""Brings the tables of one model up to date, or destroys them."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platform_data_assets.config._alerts.models import AlertsModel
from platform_data_assets.config._models.sql_model import SqlModel
from platform_data_assets.config._models.web_model import EVENTS, MANIFESTS, METADATA, AnyModel, ModelMapping
from platform_data_assets.config._models.web_options import CustomModule
from platform_data_assets.config._project.paths import find_mappings_dir
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import ConfigError, PlatformDataError
from platform_data_assets.models._side_by_side import build_side_by_side
from platform_data_assets.models._sql_models import store_tables
from platform_data_assets.models._sql_models.module import Module
from platform_data_assets.models._sql_models.update import build_periodic
from platform_data_assets.models._tables.state import ModelStore
from platform_data_assets.models._web_model import steps
from platform_data_assets.models._web_model.event_source import EventSource
from platform_data_assets.models._web_model.metadata import Counts, RunLog
from platform_data_assets.models._web_model.sharing import make_room, placed
from platform_data_assets.models.context import Context, ModelRun
from platform_data_assets.progress import track
from platform_data_assets.report import Report
from platform_data_assets.storage._datasets.view import DamagedParts
from platform_data_assets.storage.store import Store


def run_model(store: Store, mapping: AnyModel, settings: Settings) -> list[Report]:
    """One report for each of `mapping.outputs`, in their order."""
    reports = {output.name: Report(output.asset_key) for output in mapping.outputs}
    with _opened(store, mapping, find_mappings_dir(settings.mappings_dir), reports, claim=True) as context:
        web = mapping if isinstance(mapping, ModelMapping) else None
        for warning in web.warnings if web else ():
            context.report.warn(warning)
        if web and web.model_disabled:
            context.report.notice("model_disabled is true, so nothing was built.")
        else:
            _build_and_mend(context)
            _drop_findings(context, [name for name, report in reports.items() if not report.exit_status])
        if web and not web.destroy_disabled and not any(each.errors for each in reports.values()):
            _destroy(context)
    return list(reports.values())


def destroy_model(store: Store, mapping: AnyModel) -> Report:
    reports = {output.name: Report(output.asset_key) for output in mapping.outputs}
    with _opened(store, mapping, Path(), reports) as context:
        _destroy(context)
    return context.report


@contextmanager
def _opened(
    store: Store, mapping: AnyModel, mappings_dir: Path, reports: dict[str, Report], *, claim: bool = False
) -> Iterator[ModelRun]:
    """With `claim`, a web model may take its schema from the shipped one."""
    with store.session(), ExitStack() as stack:
        mapping = placed(store, mapping)
        still_locked = stack.enter_context(store.backend.lock(f"the model of {mapping.outputs[0].table}"))
        if isinstance(mapping, SqlModel):
            yield ModelRun(store, mapping, mappings_dir, reports, stack)
            return
        if claim and not mapping.model_disabled:
            make_room(store, mapping, reports["page_views"])
        yield Context(ModelStore(store, mapping, still_locked), mappings_dir, reports, stack)


def _destroy(context: ModelRun) -> None:
    mapping = context.mapping
    _drop_findings(context, context.reports)
    if isinstance(context, Context):
        dropped = context.model.destroy(map(mapping.folder, [EVENTS, *MANIFESTS, *context.reports]))
        context.report.warn(
            f"Destroyed {dropped} tables of {mapping.model_name}. {mapping.table(METADATA)} stays."
        )
    else:
        dataset = context.dataset(mapping.model_name)
        if dropped := int("recipe" in dataset.read().meta):
            dataset.drop()
            context.key_index(mapping.model_name).drop()
            context.report.warn(f"Destroyed {dataset.table}.")
    context.report.counts.update(dropped=dropped)


def _drop_findings(context: ModelRun, names: Collection[str]) -> None:
    kept = {f"models/_failed/{name}" for name in context.store.backend.children("models/_failed")[0]}
    for check in (check for name in names for check in (*context.checks[name], f"{name}_error")):
        if context.failed(check).folder in kept:
            context.failed(check).drop()


def _build_and_mend(context: ModelRun) -> None:
    """Damage to one of the model's own tables is mended by building it again, once for each table."""
    mended: set[str] = set()
    while found := _Pass(context).run():
        for folder, damage in found.items():
            if folder in mended:
                context.report.fail(str(damage))
                return
            mended.add(folder)
            context.report.warn(f"Parts of {folder} were missing or damaged, so it is built again.")


class _Pass:
    """Builds each table that is behind, until one meets damage that building again would mend."""

    def __init__(self, context: ModelRun) -> None:
        self._context = context
        self._failed: list[str] = []
        self._damage: dict[str, DamagedParts] = {}

    def run(self) -> dict[str, DamagedParts]:
        context = self._context
        if isinstance(context, Context):
            # The batches build the standard tables and the staged modules together.
            try:
                _run_batches(context)
            except ConfigError:
                raise
            except PlatformDataError as error:
                self._note(error, _batch_outputs(context))
                self._failed.append(EVENTS)
        if not self._damage:
            build_side_by_side(context, unstaged(context.mapping), self._build)
        return self._damage

    def _build(self, context: ModelRun, config: CustomModule | SqlModel) -> bool:
        mapping = context.mapping
        try:
            store_tables.refresh(context, (each.table for each in config.reads))
            module = Module.load(context, config)
            read = {view.paths.folder for view in module.outside.values() if view}
            waits_for = sorted(name for name in self._failed if mapping.folder(name) in read)
            # One failed rule must not hold back the findings of the others.
            if waits_for and not isinstance(config, AlertsModel):
                raise PlatformDataError(f"Not updated, because {mapping.table(waits_for[0])} was not.")
            build_periodic(context, module)
        except PlatformDataError as error:
            self._note(error, [config.name])
        return not self._damage

    def _note(self, error: PlatformDataError, names: list[str]) -> None:
        context = self._context
        if isinstance(error, DamagedParts):
            context.store.dataset(error.folder).invalidate(error.partitions)
            own = context.mapping.folder(names[0]), context.key_index(names[0]).folder
            if error.folder in (context.model.state.folders if isinstance(context, Context) else own):
                self._damage[error.folder] = error
                return
        _fail(context, names, error)
        self._failed += names


def unstaged(mapping: AnyModel) -> list[CustomModule | SqlModel]:
    definitions = mapping.definitions if isinstance(mapping, ModelMapping | AlertsModel) else [mapping]
    return [each for each in definitions if not (isinstance(each, CustomModule) and each.is_staged)]


def _batch_outputs(context: ModelRun) -> list[str]:
    return [name for name in context.checks if all(each.name != name for each in unstaged(context.mapping))]


def _fail(context: ModelRun, names: list[str], error: PlatformDataError) -> None:
    """The message goes to the table whose check failed, else to the first. The others point at it."""
    reports = [context.reports[name] for name in names]
    blamed = next((report for report in reports if any(report.checks.values())), reports[0])
    blamed.fail(str(error))
    for report in reports:
        if report is not blamed:
            report.fail(f"Not updated: see {blamed.name}.")


def open_source(context: Context) -> EventSource:
    # Imported here, because the readers of Snowplow's files would slow every run of the shipped model.
    if context.mapping.source.type == "snowplow":
        from platform_data_assets.models.snowplow.source import SnowplowSource

        return SnowplowSource(context)
    from platform_data_assets.models.tableau.source import TableauSource

    return TableauSource(context)


def _run_batches(context: Context) -> None:
    model, mapping = context.model, context.mapping
    source = open_source(context)
    modules, recipe = staged_modules(context, source)
    source.look()
    fresh = model.state.recipe != recipe or not model.is_intact()
    if fresh and model.state.recipe:
        cause = "The SQL or a parameter changed" if model.state.recipe != recipe else "A table was altered"
        context.report.notice(f"{cause}, so the model is built again from its first event.")
    model.drop_work_tables(
        lambda module, folder: steps.is_kept(
            folder.rpartition("/")[2].removesuffix(mapping.entropy), mapping.cleanup(module)
        )
    )
    # A new model with no events yet still gets its tables.
    batches = list(source.pending({} if fresh else model.state.progress)) or ([[]] if fresh else [])
    if batches:
        from platform_data_assets.models._web_model.batch import ModelBatch

        with track(f"Modelling {mapping.model_name}", len(batches)) as advance:
            for number, names in enumerate(batches):
                ModelBatch(context, source, modules, fresh=fresh and number == 0).run(names, recipe)
                advance(1)
    else:
        _log_idle_run(context, source)
    for module in modules:
        dataset, meta = model.dataset(module.name), {"inputs": outside_versions(module, modules)}
        before = dataset.read().meta.get("inputs", {})
        if lost := [n for n, view in module.outside.items() if before.get(n) and (not view or view.lacking)]:
            context.reports[module.name].miss(f"Older rows stay as they are: {lost[0]} has lost rows.")
        elif before != meta["inputs"]:
            from platform_data_assets.models._web_model.batch import restage

            if _holds_all_staged_rows(mapping):
                restage(context, source, module)
            dataset.commit(dataset.read(), meta=meta)


def staged_modules(context: Context, source: EventSource) -> tuple[list[Module], str]:
    """The modules that run in the batches, and the fingerprint whose change builds the model again."""
    mapping = context.mapping
    modules = [Module.load(context, each) for each in mapping.custom_modules if each.is_staged]
    outside = [] if _holds_all_staged_rows(mapping) else [module.versions for module in modules]
    return modules, steps.recipe(mapping, source.recipe, [module.recipe for module in modules], outside)


def outside_versions(module: Module, modules: list[Module]) -> dict[str, str | None]:
    """Of the inputs of a staged module from outside the model, also by way of another."""
    read = [each for each in modules if any(each.name == table.table for table in module.config.reads)]
    return {k: v for each in read for k, v in outside_versions(each, modules).items()} | module.versions


def _holds_all_staged_rows(mapping: ModelMapping) -> bool:
    """Whether a staged module can be built again from the finished tables, with no batch run again."""
    return all(dict(mapping.stage_next).values()) and not any(dict(mapping.skip_derived).values())


def _log_idle_run(context: Context, source: EventSource) -> None:
    model, report = context.model, context.reports[METADATA]
    for name in _batch_outputs(context):
        # An empty batch has no row for a check to find.
        context.reports[name].checks.update(dict.fromkeys(context.checks[name]))
    log = RunLog(context.mapping, model.state.run_id)
    for module in steps.MODULES if source.logs_idle_runs else ():
        log.add(module, source.layouts[module], Counts())
    dataset = model.dataset(METADATA)
    if log.rows or not all(summary.fingerprint for summary in dataset.read().summaries.values()):
        model.commit([log.append_to(dataset, report)], run_id=log.run_id)
        report.counts.update(rows=len(log.rows))
