"""Works out what to do to one table. Nothing is written until every table has its plan."""

from collections import Counter
from dataclasses import dataclass, replace

from platform_data_assets import hours
from platform_data_assets.errors import PlatformDataError, choices
from platform_data_assets.load import selection
from platform_data_assets.load.drift import StrictDrift, differences
from platform_data_assets.load.held import Held, in_hours
from platform_data_assets.load.job import Job
from platform_data_assets.load.loaded import HOUR_COLUMN
from platform_data_assets.load.selection import Mark, Selection
from platform_data_assets.load.source import Source
from platform_data_assets.load.state import TableState
from platform_data_assets.storage.documents import fingerprint
from platform_data_assets.storage.schema import TIMESTAMP, Schema, widen
from platform_data_assets.targets.base import SqlTarget


@dataclass
class Plan:
    job: Job
    held: Held | None
    rows: Selection
    schema: Schema
    """The columns to be, by the source's names."""
    names: dict[str, str]
    """The target's name for each of them."""
    carried: dict[str, str]
    """For each of the target's columns to be, the held column that fills it in the rows that stay."""
    state: TableState

    @property
    def fits_in_place(self) -> bool:
        """Whether the held table needs no more than new columns."""
        return self.held is not None and all(
            self.carried.get(name) == name and self.state.columns[name] == kind
            for name, kind in self.held.columns.items()
        )

    @property
    def drops_columns(self) -> bool:
        return self.held is not None and len(self.carried) < len(self.held.columns)

    def report_written(self) -> None:
        report = self.job.report
        written: Counter[str] = Counter()
        for piece in self.rows.pieces:
            written[piece.hour or ""] += piece.rows
        if self.job.by_hour:
            for hour, rows in sorted(written.items()):
                report.add(hour, rows=rows)
        else:
            report.counts["rows"] += written.total()


def make_plan(job: Job, target: SqlTarget, held: Held | None) -> Plan:
    if job.source is None:
        assert held
        return _without_excluded(job, held)
    source, table = job.source, job.table
    offered = _offered(job, source)
    held_names = _source_names(target, held, offered)
    before = {held_names[name]: kind for name, kind in held.columns.items()} if held else {}
    mark = Mark(job, source, held) if table.strategy == "append" and table.source_file_path else None

    # Rows that the source can no longer give keep every value, whatever became of the source's columns.
    schema = dict(offered)
    at_risk = [name for name, own in held_names.items() if offered.get(own) != before[own]]
    if held and at_risk and (job.by_hour or (mark and not mark.source_has_every_row())):
        irreplaceable = in_hours(selection.kept_hours(job, source, held)) if job.by_hour else "TRUE"
        for own in (held_names[name] for name in held.with_values(at_risk, irreplaceable)):
            if not table.excludes(own):
                schema[own] = widen(before[own], offered.get(own, before[own]))
    if held:
        _check_drift(job, held, before, offered, schema)

    names = target.column_names(schema)
    carried = {names[own]: name for name, own in held_names.items() if own in schema}
    reshaped = any(schema.get(own) != before[own] or names[own] != name for name, own in held_names.items())
    if job.by_hour:
        rows = selection.changed_hours(job, source, held, reshaped or job.bulk)
    else:
        rows = mark.select(reshaped or job.bulk or not held) if mark else selection.whole(job, source)
    if rows.staying:
        carried = {
            new: old
            for new, old in carried.items()
            if old not in at_risk or _stays(held_names[old], before, schema)
        }
        schema = {own: schema[own] for own in [*before, *schema] if own in schema} if not reshaped else schema

    columns = {names[own]: kind for own, kind in schema.items()}
    total = rows.staying + sum(piece.rows for piece in rows.pieces)
    state = TableState(
        table.schema_name,
        table.table,
        columns,
        total,
        fingerprint(list(columns.items()), total, rows.hour_versions if job.by_hour else job.inputs),
        load_name=job.load_name,
        write_mode=table.write_mode,
        loaded_at=hours.now().isoformat(timespec="seconds"),
        inputs=job.inputs,
        sources=source.datasets,
        source_columns=offered if offered != columns else {},
        renamed={name: own for own, name in names.items() if name != own},
        rows_by_hour=rows.rows_by_hour,
        hour_versions=rows.hour_versions,
        kept_hours=rows.kept_hours,
        legacy_rows=rows.legacy_rows,
        outside_retention=rows.outside_retention,
        snapshot_time=source.snapshot_time,
    )
    return Plan(job, held, rows, schema, names, carried, state)


def _stays(name: str, before: Schema, schema: Schema) -> bool:
    """A column that narrows is null in every row that stays, and might not cast."""
    return widen(before[name], schema[name]) == schema[name]


def _offered(job: Job, source: Source) -> Schema:
    table = job.table
    known = set(map(str.lower, source.schema))
    for name in table.exclude_columns:
        if name.lower() not in known and "Did you mean" in (hint := choices(name, source.schema)):
            job.report.warn(f"exclude_columns: the source has no '{name}'. {hint.partition(' Valid:')[0]}")
    offered = {name: kind for name, kind in source.schema.items() if not table.excludes(name)}
    if job.by_hour:
        offered[HOUR_COLUMN] = TIMESTAMP
    if not offered:
        raise PlatformDataError("The source has no column to load. Check its files and exclude_columns.")
    return offered


def _source_names(target: SqlTarget, held: Held | None, offered: Schema) -> dict[str, str]:
    """The source's name of each held column."""
    if held is None:
        return {}
    if held.state and held.state.columns == held.columns:
        renamed = held.state.renamed
    else:
        renamed = {name: own for own, name in target.column_names(offered).items()}
    return {name: renamed.get(name, name) for name in held.columns}


def _check_drift(job: Job, held: Held, before: Schema, offered: Schema, schema: Schema) -> None:
    state = held.state
    # A table can have more columns than its source had, so the source is compared with itself if it can be.
    if state and state.write_mode and state.columns == held.columns:
        before, schema = state.source_columns or before, offered
    if job.by_hour != held.has_hours or (state and state.rows_by_hour is not None and not job.by_hour):
        before, schema = ({n: k for n, k in each.items() if n != HOUR_COLUMN} for each in (before, schema))
    drift = job.report.checks["schema_drift"] = differences(before, schema)
    if drift and job.table.strict:
        raise StrictDrift(
            f"The columns of {job.table.name} changed, and its write_mode is {job.table.write_mode}: "
            f"{drift}. Nothing was written. To accept the change, load once with "
            f"`write_mode: {job.table.strategy}`."
        )
    if drift:
        job.report.notice(f"The columns changed: {drift}.")


def _without_excluded(job: Job, held: Held) -> Plan:
    """With no source, the table keeps its rows, but an excluded column still has to go."""
    columns = {name: kind for name, kind in held.columns.items() if not job.table.excludes(name)}
    found = held.as_found(hours.now())
    state = replace(found, columns=columns, version=fingerprint(found.version, columns), inputs="")
    names = {name: name for name in columns}
    return Plan(job, held, Selection([], "FALSE", held.rows), columns, names, names, state)
