"""Finds the rows that two sets of Parquet files share, with few columns in memory at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from platform_data_assets.storage._datasets.parts import ROW_GROUP_ROWS
from platform_data_assets.storage._memory import room
from platform_data_assets.storage.schema import DOUBLE, NULL, TEXT, Schema, arrow_type, conform

_LARGE_ROWS = 500_000
# For a small, wide file, opening it takes longer than reading a column.
_VALUES_AT_ONCE = 500_000


class RowFile(NamedTuple):
    path: Path
    schema: Schema
    rows: int

    def tables(self, chosen: pa.Array | None = None) -> Iterator[pa.Table]:
        """A batch at a time: all rows, or those for which `chosen` is true."""
        with pq.ParquetFile(self.path) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            by_group = _split(pa.repeat(True, self.rows) if chosen is None else chosen, sizes)
            groups = [group for group, wanted in enumerate(by_group) if wanted.true_count]
            ahead = pa.chunked_array([by_group[group] for group in groups], pa.bool_()).combine_chunks()
            for batch in file.iter_batches(ROW_GROUP_ROWS, groups, use_threads=False) if groups else ():
                wanted, ahead = ahead[: len(batch)], ahead[len(batch) :]
                rows = batch.filter(wanted) if wanted.false_count else batch
                yield conform(pa.Table.from_batches([rows]), self.schema, self.schema)


class Unpaired(NamedTuple):
    """For each file, which of its rows have no equal on the other side."""

    old: list[pa.Array]
    new: list[pa.Array]


def room_for(files: Iterable[RowFile]) -> AbstractContextManager[None]:
    return room(is_large=sum(file.rows for file in files) > _LARGE_ROWS)


def unpaired(
    old: Sequence[RowFile], new: Sequence[RowFile], columns: Collection[str], *, strict: bool = False
) -> Unpaired | None:
    """Pairs rows by `id`, or else by the first column, and keeps the pairs that are equal in all `columns`.

    An absent column is null. A pair is always equal, but where ids repeat, equal rows may stay unpaired.
    None if a column has two types, or with `strict` if an id repeats.
    """
    found = {name: {file.schema.get(name, NULL) for file in (*old, *new)} - {NULL} for name in columns}
    kinds = {name: min(each) for name, each in found.items() if each}
    if not kinds or any(len(each) > 1 for each in found.values()):
        return None
    key = "id" if "id" in kinds else next(iter(kinds))
    files, sides = [*old, *new], [sum(file.rows for file in side) for side in (old, new)]
    values = _columns(files, {key: kinds[key]} | kinds)
    with room_for(files):
        partners = _partners(next(values), sides, strict)
    if partners is None:
        return None
    with room_for(files):
        for _ in range(len(kinds) - 1):
            if partners.null_count < len(partners):
                partners = _where_equal(partners, *_split(next(values), sides))
    gone, added = partners.is_null(), _inverse(partners, sides[1]).is_null()
    return Unpaired(_split(gone, [file.rows for file in old]), _split(added, [file.rows for file in new]))


def _partners(ids: pa.Array, sides: list[int], strict: bool) -> pa.Array | None:
    """For each old row, the position of a new row with its id, or null."""
    # Numbering the ids hashes each once. All that follows only looks up positions.
    ids = pc.dictionary_encode(ids, null_encoding="encode")
    before, after = _split(ids.indices, sides)
    places = [_inverse(side, len(ids.dictionary)) for side in (before, after)]
    if strict and [len(each) - each.null_count for each in places] != sides:
        return None
    return _inverse(places[0].take(after), len(before))


def _where_equal(partners: pa.Array, ours: pa.Array, theirs: pa.Array) -> pa.Array:
    theirs = theirs.take(partners)
    same = pc.coalesce(pc.equal(ours, theirs), pc.and_(ours.is_null(), theirs.is_null()))
    return partners if same.true_count == len(same) else pc.if_else(same, partners, None)


def _columns(files: Sequence[RowFile], kinds: Schema) -> Iterator[pa.Array]:
    """Each column of all files, in a form that is small and that is equal only where the values are."""
    names, at_once = list(kinds), 1 + _VALUES_AT_ONCE // (1 + sum(file.rows for file in files))
    for start in range(0, len(names), at_once):
        group = {name: kinds[name] for name in names[start : start + at_once]}
        read = [_read(file, group) for file in files]
        for name, kind in group.items():
            yield _joined([chunk for each in read for chunk in each.pop(name)], kind)


def _read(file: RowFile, kinds: Schema) -> dict[str, list[pa.Array]]:
    present = [name for name in kinds if file.schema.get(name, NULL) != NULL]
    with pq.ParquetFile(file.path, read_dictionary=[n for n in present if kinds[n] == TEXT]) as opened:
        table = opened.read(present, use_threads=False)
    return {
        name: table[name].cast(_read_as(kind)).chunks
        if name in present
        else [pa.nulls(file.rows, _read_as(kind))]
        for name, kind in kinds.items()
    }


def _read_as(kind: str) -> pa.DataType:
    return pa.dictionary(pa.int32(), pa.string()) if kind == TEXT else arrow_type(kind)


def _joined(chunks: list[pa.Array], kind: str) -> pa.Array:
    values = pa.chunked_array(chunks, _read_as(kind)).combine_chunks()
    # As numbers, 0 would equal -0, and NaN nothing.
    return values.indices if kind == TEXT else values.cast(pa.string()) if kind == DOUBLE else values


def _inverse(positions: pa.Array, length: int) -> pa.Array:
    """For each position below `length`, one place at which it stands, or null."""
    if not (length and len(positions)):
        return pa.nulls(length, pa.int32())
    return pc.inverse_permutation(positions, max_index=length - 1)


def _split(values: pa.Array, sizes: Sequence[int]) -> list[pa.Array]:
    return [values[start:end] for start, end in pairwise([0, *accumulate(sizes)])]
