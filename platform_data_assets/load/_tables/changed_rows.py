"""Brings a large table to what `replace` would leave, by writing only the rows that differ.

The rows that go are read from the parts that the table was last loaded from. Those last until the run that
replaced them ends, so a load in a run of its own writes the table whole.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from platform_data_assets.load._sources.datasets import DatasetSource
from platform_data_assets.load._sources.protocol import TableSource
from platform_data_assets.load._tables.contents import Held
from platform_data_assets.load._tables.task import TableTask
from platform_data_assets.load._tables.write_modes import Selection
from platform_data_assets.load.state import LoadedParts
from platform_data_assets.storage._backends.protocol import NotFound
from platform_data_assets.storage._datasets.pairing import RowFile, room_for, unpaired
from platform_data_assets.storage._datasets.parts import checksum, inspect
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage.schema import Schema, arrow_schema, conform
from platform_data_assets.targets._protocol import NO_ROW
from platform_data_assets.targets.pieces import Piece

LARGE_ROWS = 20_000
_MANY_PARTITIONS = 24


class _Chosen(NamedTuple):
    file: RowFile
    rows: pa.Array


def followed_view(job: TableTask, source: TableSource) -> DatasetView | None:
    """The dataset, if the table is to have just its rows and is large enough to be worth the comparison."""
    if not isinstance(source, DatasetSource) or source.hours is not None or len(source.views) > 1:
        return None
    view, is_filtered = source.views[0], job.first_hour or job.table.skip_rows_without
    return (
        view
        if not is_filtered and (view.rows >= LARGE_ROWS or len(view.summaries) > _MANY_PARTITIONS)
        else None
    )


def loaded_parts(view: DatasetView, before: LoadedParts) -> LoadedParts:
    """Reads the manifests only of the partitions that have changed."""
    found = {name: before.get(name, ("", {})) for name in view.summaries}
    changed = [name for name, summary in view.summaries.items() if found[name][0] != summary.version]
    for each in view.partitions(changed):
        found[each.name] = each.summary.version, {part.key: part.checksum for part in each.parts if part.rows}
    return found


def select(view: DatasetView, held: Held, schema: Schema, parts: LoadedParts) -> Selection | None:
    """None if it is quicker, or only possible, to write the table whole."""
    assert held.state
    before = held.state.parts
    gone: list[_Chosen] = []
    added: list[_Chosen] = []
    for name in sorted(before.keys() | parts.keys()):
        had, has = (each.get(name, ("", {}))[1] for each in (before, parts))
        if had == has:
            continue
        fresh = [part for part in view.parts([name]) if part.rows and had.get(part.key) != part.checksum]
        new = [
            RowFile(path, part.schema, part.rows) for part, path in zip(fresh, view.files(fresh), strict=True)
        ]
        left = [key for key in had if had[key] != has.get(key)]
        old = [each for key in left if (each := _retired(view, key, had[key]))]
        if len(old) < len(left) or any(part.spelled for part in fresh):
            return None
        found = unpaired(old, new, schema) or [[pa.repeat(True, f.rows) for f in side] for side in (old, new)]
        gone += map(_Chosen, old, found[0])
        added += map(_Chosen, new, found[1])
    staying = held.rows - _count(gone)
    if staying + _count(added) != view.rows or 2 * staying < max(held.rows, view.rows, 1):
        return None
    with room_for(each.file for each in (*gone, *added)):
        old_rows, new_rows = (_piece(view, each, schema) for each in (gone, added))
    names = dict(zip(held.own_columns, held.columns, strict=True))
    remove = held.target.find(held.name, old_rows, names) if old_rows.rows else NO_ROW
    return Selection([new_rows] * bool(new_rows.rows), remove, staying, gone=old_rows) if remove else None


def _retired(view: DatasetView, key: str, expected: int) -> RowFile | None:
    try:
        path = view.backend.local_file(key)
    except NotFound:
        return None
    return RowFile(path, *inspect(path)[:2]) if checksum(path) == expected else None


def _count(chosen: Iterable[_Chosen]) -> int:
    return sum(each.rows.true_count for each in chosen)


def _piece(view: DatasetView, chosen: Iterable[_Chosen], schema: Schema) -> Piece:
    def tables() -> Iterator[pa.Table]:
        for file, rows in chosen:
            yield from (
                conform(each, file.schema, schema) for each in (file.tables(rows) if rows.true_count else ())
            )

    return Piece.write(
        view.backend.scratch.file(".parquet"), chain(tables(), [arrow_schema(schema).empty_table()])
    )
