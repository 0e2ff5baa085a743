"""The DuckDB database in which a model works, and the ways between it and the model's tables."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import duckdb
import pyarrow as pa

from platform_data_assets.config._models.web_model import AnyModel, ModelMapping
from platform_data_assets.errors import PlatformDataError, StorageError
from platform_data_assets.models._tables.periods import NAME_LENGTH, UNDATED, WHOLE, span
from platform_data_assets.models._tables.table import BUILT, ModelTable, TableLayout
from platform_data_assets.models._web_model import steps
from platform_data_assets.storage._backends.protocol import Backend
from platform_data_assets.storage._datasets.parts import ROW_GROUP_ROWS
from platform_data_assets.storage._memory import hand_back
from platform_data_assets.storage.schema import MAX_PRECISION, Schema, schema_of
from platform_data_assets.storage.sql import connect, identifier, literal, select

_MEMORY_LIMIT = "900MB"
# Sorted rows give equal files, so an unchanged partition keeps its version. Large ones are seldom unchanged.
_MOST_SORTED_ROWS = 5_000
_PARTITIONS_A_QUERY = 16
_MOST_THREADS = 3


@contextmanager
def open_workspace(backend: Backend, mapping: AnyModel) -> Iterator["Workspace"]:
    with connect(backend, _MEMORY_LIMIT) as connection:
        workspace = Workspace(connection)
        workspace.set(steps.variables(mapping))
        source = mapping.source.type if isinstance(mapping, ModelMapping) else "tableau"
        connection.execute(f"SET preserve_insertion_order = false; {steps.macros(source)}")
        if source == "tableau":
            # Its batches are small, so more threads add more work than speed. And hyperd needs a core.
            workspace.use_cores(spare=1)
        try:
            yield workspace
        except duckdb.OutOfMemoryException as error:
            raise PlatformDataError(
                f"{mapping.model_name} needs more than {_MEMORY_LIMIT} of memory at once. Lower its "
                f"update_cadence_days or build it by_time, and check that {backend.scratch.root} has room."
            ) from error
        except duckdb.IOException as error:
            raise StorageError(f"{error} Check that the disk has room, and run again.") from error


class Workspace:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._kinds: dict[str, str] = {}
        self._others: list[duckdb.DuckDBPyConnection] = []

    def interrupt(self) -> None:
        """From another thread: end the statement under way."""
        for connection in (self.connection, *self._others):
            with suppress(duckdb.ConnectionException):
                connection.interrupt()

    @contextmanager
    def working_on(self, other: duckdb.DuckDBPyConnection) -> Iterator[None]:
        """While the model works in another database, `interrupt` reaches that too."""
        self._others.append(other)
        try:
            yield
        finally:
            self._others.remove(other)

    def set(self, variables: Mapping[str, object]) -> None:
        statements = (f"SET VARIABLE {identifier(name)} = {_constant(v)};" for name, v in variables.items())
        self.connection.execute("".join(statements))

    def use_cores(self, *, spare: int) -> None:
        self.connection.execute(f"SET threads = {max(1, min((os.cpu_count() or 1) - spare, _MOST_THREADS))}")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def values(self, query: str) -> list[Any]:
        return [row[0] for row in self.rows(query)]

    def count(self, name: str) -> int:
        return int(self.values(f"SELECT count(*) FROM {identifier(name)}")[0])

    def create(self, name: str, query: str, kind: str = "TABLE") -> None:
        hand_back()
        if self._kinds.get(name, kind) != kind:
            self.drop(name)
        self.connection.execute(f"CREATE OR REPLACE {kind} {identifier(name)} AS {query}")
        self._kinds[name] = kind

    def view(self, name: str, query: str) -> None:
        self.create(name, query, "VIEW")

    def drop(self, name: str) -> None:
        self.connection.execute(f"DROP {self._kinds.pop(name)} {identifier(name)}")

    def clear(self) -> None:
        self.connection.execute(
            "".join(f"DROP {kind} {identifier(name)};" for name, kind in self._kinds.items())
        )
        self._kinds.clear()

    @contextmanager
    def lend(self, name: str, table: pa.Table) -> Iterator[None]:
        self.connection.register(name, table)
        try:
            yield
        finally:
            self.connection.unregister(name)

    @staticmethod
    def stored(table: ModelTable, names: Iterable[str] | None = None, schema: Schema | None = None) -> str:
        """A query for some partitions of a table, or for all."""
        return select(table.view, table.parts(names), schema or table.schema)

    def rows_by_partition(self, name: str, layout: TableLayout) -> dict[str, int]:
        names = f"SELECT {partition_name(layout)} AS name FROM {identifier(name)}"
        return dict(self.rows(f"SELECT name, count(*) FROM ({names}) GROUP BY name"))

    def save(self, name: str, table: ModelTable, layout: TableLayout, partitions: Mapping[str, str]) -> int:
        """Replace these partitions, given with their fingerprints, by the rows that `name` has for them."""
        query, schema = self.storable(name)
        table.declare(schema)
        sizes = self.rows_by_partition(name, layout) if partitions else {}
        for partition in partitions.keys() - sizes.keys():
            table.remove(partition)
        wanted = sorted(sizes.keys() & partitions.keys())
        small = [partition for partition in wanted if sizes[partition] <= _MOST_SORTED_ROWS]
        written = 0
        for partition in sorted({*wanted} - {*small}):
            rows = query if len(sizes) == 1 else f"{query} WHERE {in_partition(layout, partition)}"
            written += table.write(partition, self.stream(rows), partitions[partition])
        # Small partitions share a query, which takes longer to start than to run.
        for start in range(0, len(small), _PARTITIONS_A_QUERY):
            group, part_name = small[start : start + _PARTITIONS_A_QUERY], partition_name(layout)
            chosen = (
                f"WHERE {part_name} IN ({', '.join(map(literal, group))})" if len(group) < len(sizes) else ""
            )
            order = ", ".join([f"concat({part_name})", *map(identifier, layout.key)])
            found = self.connection.sql(f"{query} {chosen} ORDER BY {order}").to_arrow_table()
            for partition in group:
                own, found = found.slice(0, sizes[partition]), found.slice(sizes[partition])
                written += table.write(partition, [own.combine_chunks()], partitions[partition])
        return written

    def upsert(
        self,
        name: str,
        batch: str,
        table: ModelTable,
        layout: TableLayout,
        replaces: str,
        within: Sequence[str] | None = None,
    ) -> None:
        """Put the rows of `batch` in the place of the `stored` rows for which `replaces` holds.

        Those lie in the partitions `within`, if that is known. Leaves them in `<name>_replaced`, and the
        rewritten partitions in `<name>_changed`.
        """
        if not table.schema:
            table.declare(self.storable(batch)[1])
        replaced = f"{name}_replaced"
        self.create(replaced, f"SELECT * FROM ({self.stored(table, within)}) AS stored WHERE {replaces}")
        touched = {*self.rows_by_partition(replaced, layout), *self.rows_by_partition(batch, layout)}
        rows = f"SELECT * FROM {identifier(batch)}"
        if touched & table.names:
            kept = f"SELECT * FROM ({self.stored(table, touched)}) AS stored WHERE ({replaces}) IS NOT TRUE"
            self.create(f"{name}_changed", f"{rows} UNION ALL BY NAME {kept}")
        else:
            self.view(f"{name}_changed", rows)
        self.save(f"{name}_changed", table, layout, dict.fromkeys(touched, BUILT))

    def storable(self, name: str) -> tuple[str, Schema]:
        """Sums have 128 bits or 38 digits, which would otherwise be stored as text."""
        relation = self.connection.sql(f"FROM {identifier(name)}")
        casts = {}
        for column, kind in zip(relation.columns, relation.types, strict=True):
            if kind.id == "hugeint":
                casts[column] = "BIGINT"
            elif kind.id == "decimal" and int(str(dict(kind.children)["precision"])) > MAX_PRECISION:
                casts[column] = "DOUBLE"
        replace = ", ".join(f"{identifier(c)}::{kind} AS {identifier(c)}" for c, kind in casts.items())
        query = f"SELECT * {f'REPLACE ({replace})' if casts else ''} FROM {identifier(name)}"
        return query, schema_of(self.connection.sql(f"{query} LIMIT 0").to_arrow_table().schema)

    def stream(self, query: str) -> Iterator[pa.Table]:
        for batch in self.connection.sql(query).to_arrow_reader(ROW_GROUP_ROWS):
            yield pa.Table.from_batches([batch])


def partition_name(layout: TableLayout) -> str:
    if layout.period == "all" or not layout.time_column:
        return literal(WHOLE)
    day = f"TRY_CAST({identifier(layout.time_column)} AS DATE)"
    return f"coalesce(left({day}::TEXT, {NAME_LENGTH[layout.period]}), {literal(UNDATED)})"


def in_partition(layout: TableLayout, name: str) -> str:
    """As a range of days where it can be, which is much faster than comparing names."""
    if layout.time_column and (days := span(name)):
        return f"TRY_CAST({identifier(layout.time_column)} AS DATE) BETWEEN '{days[0]}' AND '{days[1]}'"
    return f"{partition_name(layout)} = {literal(name)}"


def _constant(value: object) -> str:
    if isinstance(value, datetime):
        return f"TIMESTAMP {literal(value.replace(tzinfo=None))}"
    if isinstance(value, float):
        return f"{literal(value)}::DOUBLE"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"({value})::BIGINT"
    return literal(value) if isinstance(value, str) else "NULL" if value is None else str(value)
