"""Cuts pieces out of the local Hyper file, into files to upload."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from tableauhyperapi import HyperException, SchemaName, TableDefinition, TableName

from platform_data_assets.load.loaded import HOUR_COLUMN, LoadedTable
from platform_data_assets.load.publish.changes import Piece
from platform_data_assets.load.publish.record import Tables, TableState
from platform_data_assets.load.publish.sources import LocalSource
from platform_data_assets.storage.scratch import Scratch
from platform_data_assets.targets.hyper_process import Hyper, explain, start_hyper
from platform_data_assets.targets.names import literal, quote

_ROW = quote("__published row")


class Payloads:
    """hyperd starts on first use, and ends with `stack`."""

    def __init__(self, scratch: Scratch, stack: ExitStack) -> None:
        self._stack = stack
        self.folder = stack.enter_context(scratch.folder())
        self._numbered_piece: object = None

    @cached_property
    def _hyper(self) -> Hyper:
        return self._stack.enter_context(start_hyper())

    def write(self, source: LocalSource, wanted: Tables, pieces: list[Piece]) -> tuple[Path, int]:
        """One file with a table for each piece, and its count of rows. It lasts until the next call."""
        path = self.folder / "payload.hyper"
        for piece in pieces:
            if piece.rows:
                self._number_rows(source, wanted[piece.table], piece)
        with self._writing(path, source) as connection:
            if any(piece.rows for piece in pieces):
                self._hyper.attach(connection, self.folder / "numbered.hyper", "numbered")
            # Every table is created before the first row, since Hyper loses rows that precede a definition.
            for piece in pieces:
                _create(connection, source.loaded[piece.table], wanted[piece.table])
            rows = sum(_fill(connection, source.loaded[p.table], wanted[p.table], p) for p in pieces)
        return path, rows

    def _number_rows(self, source: LocalSource, wanted: TableState, piece: Piece) -> None:
        """Store the numbers once, because two scans need not give rows in the same order."""
        if self._numbered_piece != (piece.table, piece.hours):
            rows = _rows(source.loaded[piece.table], wanted, piece)
            with self._writing(self.folder / "numbered.hyper", source) as connection:
                connection.execute_command(
                    f"CREATE TABLE payload.public.piece AS "
                    f"SELECT {_columns(wanted)}, row_number() OVER () - 1 AS {_ROW} FROM {rows}"
                )
            self._numbered_piece = (piece.table, piece.hours)

    @contextmanager
    def _writing(self, path: Path, source: LocalSource) -> Iterator[Any]:
        path.unlink(missing_ok=True)
        try:
            with self._hyper.connect() as connection:
                connection.catalog.create_database(path)
                connection.catalog.attach_database(path, "payload")
                self._hyper.attach(connection, source.file.path, "loaded")
                yield connection
        except HyperException as error:
            raise explain(error) from None


def _create(connection: Any, table: LoadedTable, wanted: TableState) -> None:
    definition = connection.catalog.get_table_definition(TableName("loaded", table.schema, table.name))
    columns = [definition.get_column_by_name(name) for name in wanted.columns]
    connection.catalog.create_schema_if_not_exists(SchemaName("payload", table.schema))
    connection.catalog.create_table(TableDefinition(TableName("payload", table.schema, table.name), columns))


def _fill(connection: Any, table: LoadedTable, wanted: TableState, piece: Piece) -> int:
    if piece.rows:
        rows = f"numbered.public.piece WHERE {_ROW} >= {piece.rows.start} AND {_ROW} < {piece.rows.stop}"
    else:
        rows = _rows(table, wanted, piece)
    target, columns = TableName("payload", table.schema, table.name), _columns(wanted)
    count: int = connection.execute_command(f"INSERT INTO {target} ({columns}) SELECT {columns} FROM {rows}")
    return count


def _rows(table: LoadedTable, wanted: TableState, piece: Piece) -> str:
    name = str(TableName("loaded", table.schema, table.name))
    if piece.hours is None:
        return name
    hour = quote(HOUR_COLUMN)
    spans = [
        f"({hour} >= {literal(start)}::timestamp AND {hour} < {literal(end)}::timestamp)"
        for start, end in piece.spans(wanted)
    ]
    return f"{name} WHERE {' OR '.join(spans)}"


def _columns(table: TableState) -> str:
    return ", ".join(map(quote, table.columns))
