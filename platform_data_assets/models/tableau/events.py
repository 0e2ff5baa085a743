"""Finds the pipeline of every event, and keeps the fields that the model needs in `base_events`, by day."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from platform_data_assets.config._models.web_model import ACTIVITY_LOG, EVENTS
from platform_data_assets.config._project.paths import mapping_files
from platform_data_assets.config._transformer.mapping import TransformerMapping
from platform_data_assets.errors import ConfigError
from platform_data_assets.models._tables import periods
from platform_data_assets.models._tables.table import TableLayout
from platform_data_assets.models._web_model import steps
from platform_data_assets.models._web_model.event_source import BatchTables
from platform_data_assets.models.context import Context, ModelRun
from platform_data_assets.storage._datasets.view import DatasetView

_ARRIVED = "arrived_events"
LAYOUT = TableLayout(
    ("event_id",), "event_time", "day", ("event_time", "site_luid", "user_luid", "view_luid")
)
_MOST_PARTS_A_DAY = 8
_ROWS_READ_AT_ONCE = 65_000


def find_log(context: Context) -> DatasetView | None:
    if context.mapping.source.dataset:
        return context.find(context.mapping.source_table or "")
    return whole_log(context)


def whole_log(context: ModelRun) -> DatasetView | None:
    return next(filter(None, map(context.find, _candidates(context.mappings_dir))), None)


def _candidates(mappings_dir: Path) -> Iterator[str]:
    """The project's own pipelines come first: the store may still hold one that the project has dropped."""
    paths = mapping_files(mappings_dir, "transformer")
    if any(path.stem == "activity_log" for path in paths):
        yield ACTIVITY_LOG
    tables = []
    for path in paths:
        with suppress(ConfigError):
            if _takes_every_event(mapping := TransformerMapping.read(path)):
                tables.append(mapping.table())
    yield from sorted(tables, key=lambda table: table != ACTIVITY_LOG)
    yield from (ACTIVITY_LOG, "transform.generic_activity_log_auto")


def _takes_every_event(mapping: TransformerMapping) -> bool:
    return (
        mapping.kind == "logs"
        and mapping.declared_schema is None
        and any(
            not each.selects_by_type and not each.source.folder_pattern.replace("eventType=", "").strip("*/")
            for each in mapping.inputs
        )
    )


def stored_hours(context: Context) -> set[str]:
    """The delivery hours of which the model has events, whatever became of its state."""
    query = _sound_events(context)
    found = context.workspace.values(f"SELECT DISTINCT delivery_hour FROM ({query})") if query else ()
    return {hour.isoformat()[:13] for hour in found}


def _sound_events(context: Context) -> str | None:
    events = context.stored(EVENTS)
    sound = events.names - {*events.view.damaged(events.names, download=True)}
    return context.workspace.stored(events, sound) if sound else None


def _among(hours: Sequence[str]) -> str:
    listed = ", ".join(f"TIMESTAMP '{hour}:00:00'" for hour in hours)
    return f"delivery_hour IN ({listed})" if hours else "false"


def replace_hours(
    batch: BatchTables, source: DatasetView | None, hours: list[str], carried: Sequence[str] = ()
) -> None:
    """Leaves the old events of these hours in `base_events_replaced`, and the new on views in `delivered`.

    The events of the `carried` hours come from the model's own copy, as it was last committed.
    """
    workspace, events = batch.workspace, batch.table(EVENTS)
    rows = {hour: summary.rows for hour, summary in source.summaries.items()} if source else {}
    # A row with every field takes much memory, so a few hours are stored at a time.
    first, *later = list(periods.batches(hours, rows, len(hours), _ROWS_READ_AT_ONCE)) or [[]]
    on_views = f"SELECT event_id, user_view_key, event_time FROM ({view_events(_ARRIVED)})"
    _read(batch, source, first, carried)
    events.declare(workspace.storable(_ARRIVED)[1])
    old = workspace.stored(events, _days_of(batch, hours))
    workspace.create(f"{EVENTS}_replaced", f"FROM ({old}) WHERE {_among(_known(batch, hours))}")
    workspace.create("delivered", on_views)
    _store(batch, source, first, carried)
    for some in later:
        _read(batch, source, some)
        workspace.rows(f"INSERT INTO delivered {on_views}")
        _store(batch, source, some)


def view_events(events: str) -> str:
    return f"WITH {EVENTS} AS (FROM {events}) {steps.read('tableau/view_events')}"


def _known(batch: BatchTables, hours: Sequence[str]) -> list[str]:
    return [hour for hour in hours if hour in batch.progress]


def _days_of(batch: BatchTables, hours: Sequence[str]) -> set[str]:
    return {day for hour in _known(batch, hours) for day in batch.progress[hour][1]}


def _store(
    batch: BatchTables, source: DatasetView | None, hours: Sequence[str], carried: Sequence[str] = ()
) -> None:
    """Put what has arrived in the place of these hours, and note on which days each has events."""
    workspace, events = batch.workspace, batch.table(EVENTS)
    outdated, is_old = _days_of(batch, hours), _among(_known(batch, hours))
    days: dict[str, list[str]] = {hour: [] for hour in (*hours, *carried)}
    for hour, day in workspace.rows(
        f"SELECT DISTINCT delivery_hour, event_time::DATE FROM {_ARRIVED} ORDER BY ALL"
    ):
        days[hour.isoformat()[:13]].append(day.isoformat())
    for day in sorted(outdated.union(*days.values())):
        rows = f"FROM {_ARRIVED} WHERE event_time::DATE = '{day}'"
        if day not in outdated and len(events.parts([day])) < _MOST_PARTS_A_DAY:
            events.append(day, workspace.stream(rows))
            continue
        rows += f" UNION ALL FROM ({workspace.stored(events, [day])}) WHERE NOT {is_old}"
        if workspace.rows(f"SELECT 1 FROM ({rows}) LIMIT 1"):
            events.write(day, workspace.stream(rows))
        else:
            events.remove(day)
    workspace.drop(_ARRIVED)
    for hour in hours:
        batch.progress.pop(hour, None)
        if source and hour in source.summaries:
            batch.progress[hour] = [source.summaries[hour].version, days[hour]]
    batch.progress |= {hour: ["", days[hour]] for hour in carried}


def _read(
    batch: BatchTables, source: DatasetView | None, hours: Sequence[str], carried: Sequence[str] = ()
) -> None:
    # Imported here, so that a run with nothing new never loads DuckDB.
    from platform_data_assets.models.tableau._log_fields import log_queries

    workspace, fields = batch.workspace, steps.read("tableau/events")
    first, *others = (f"WITH log AS ({query}) FROM ({fields}\n)" for query in log_queries(source, hours))
    workspace.create(_ARRIVED, first)
    for query in others:
        workspace.rows(f"INSERT INTO {_ARRIVED} {query}")
    if carried:
        kept = f"FROM ({_sound_events(batch.context)}) WHERE {_among(carried)}"
        workspace.rows(f"INSERT INTO {_ARRIVED} BY NAME {kept}")
        if "succeeded" not in batch.table(EVENTS).view.schema:
            # The first release did not store this.
            workspace.rows(
                f"UPDATE {_ARRIVED} SET succeeded = lower(coalesce(outcome, 'success')) = 'success'"
            )
    if undated := workspace.values(f"DELETE FROM {_ARRIVED} WHERE event_time IS NULL")[0]:
        batch.counts["undated_events"] += undated
        batch.context.report.warn("Some events have no readable eventTime, and are left out of the model.")
    if batch.mapping.start_date:
        workspace.rows(f"DELETE FROM {_ARRIVED} WHERE event_time < getvariable('start_date')")
    batch.counts["events"] += workspace.count(_ARRIVED)
