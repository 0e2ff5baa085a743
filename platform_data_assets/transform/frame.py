"""Rows with inferred types that can still widen with nothing lost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from platform_data_assets.storage.schema import (
    DOUBLE,
    FILE,
    LINE,
    NULL,
    SPELLING,
    TEXT,
    Schema,
    arrow_type,
    stored_type,
    union,
)


@dataclass
class Frame:
    """Every value's source text can be had: a double or a timestamp has a twin column that spells it.

    That is why the result is the same however lines are batched. The table may hold columns that the
    schema does not list, and lacks those whose type is NULL.
    """

    table: pa.Table
    schema: Schema

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def has(self, column: str) -> bool:
        return bool(self.table.schema.get_field_index(column) >= 0)

    def text(self, name: str) -> pa.ChunkedArray:
        for column in (SPELLING + name, name):
            if self.has(column):
                return self.table[column].cast(pa.string())
        return pa.chunked_array([pa.nulls(len(self), pa.string())])

    def put(
        self, name: str, kind: str, values: pa.ChunkedArray, spelling: pa.ChunkedArray | None = None
    ) -> None:
        self.schema = {**self.schema, name: kind}
        self.put_hidden(name, values)
        if spelling is not None:
            self.put_hidden(SPELLING + name, spelling)
        elif self.has(SPELLING + name):
            self.table = self.table.drop_columns(SPELLING + name)

    def put_hidden(self, column: str, values: pa.ChunkedArray) -> None:
        position = self.table.schema.get_field_index(column)
        if position < 0:
            self.table = self.table.append_column(column, values)
        else:
            self.table = self.table.set_column(position, column, values)

    def only(self, names: Iterable[str], hidden: Iterable[str]) -> "Frame":
        schema = {name: self.schema[name] for name in names if name in self.schema}
        columns = [*schema, *(SPELLING + name for name in schema), *hidden]
        return Frame(self.table.select([column for column in columns if self.has(column)]), schema)

    def in_order(self) -> "Frame":
        keys = [(FILE, "ascending"), (LINE, "ascending")]
        return Frame(self.table.take(pc.sort_indices(self.table.select([FILE, LINE]), keys)), self.schema)

    def filled(self, order: Sequence[str]) -> pa.Table:
        """The table to store: every column of the schema in this order, then the hidden ones by name."""
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        names = [*order, *sorted(columns.keys() - self.schema.keys())]
        nulls = pa.nulls(len(self), pa.string())
        return pa.table([columns.get(name, nulls) for name in names], names=names)


def merge(frames: Sequence[Frame]) -> Frame:
    """The rows of all the frames, in the narrowest types that hold them."""
    schema = union(frame.schema for frame in frames)
    tables = [_widened(frame, schema).table for frame in frames]
    return Frame(pa.concat_tables(tables, promote_options="default"), schema)


def _widened(frame: Frame, schema: Schema) -> Frame:
    wide = Frame(frame.table, frame.schema)
    for name, kind in frame.schema.items():
        if kind == NULL:
            if wide.has(name):
                wide.table = wide.table.drop_columns(name)
        elif kind != (target := schema[name]):
            if target == TEXT:
                wide.put(name, TEXT, frame.text(name))
            elif stored_type(kind) != stored_type(target):
                values = frame.table[name].cast(arrow_type(target))
                wide.put(name, target, values, frame.text(name) if target == DOUBLE else None)
    return wide
