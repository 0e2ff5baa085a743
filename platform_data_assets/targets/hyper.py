"""One Hyper file on a connection. Rows arrive by import from Parquet, so none passes through Python."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from platform_data_assets.config._loader.target import HyperTarget
from platform_data_assets.hours import hour_name
from platform_data_assets.storage._backends.local import disk_error
from platform_data_assets.storage.places import Place
from platform_data_assets.storage.schema import (
    BIGINT,
    BOOL,
    DOUBLE,
    HOUR,
    SPELLING,
    TEXT,
    Schema,
    normalise,
    stored_type,
)
from platform_data_assets.storage.scratch import Scratch
from platform_data_assets.targets._protocol import EVERY_ROW, RowFilter, TableChange
from platform_data_assets.targets._sql_target import SqlTarget, shared_type
from platform_data_assets.targets.hyper_process import Date, Hyper, Timestamp, explained, start_hyper
from platform_data_assets.targets.names import TableName, hour_literal, literal, quote
from platform_data_assets.targets.pieces import Piece

# hyperd holds what one statement reads, so this bounds its memory.
_STATEMENT_ROWS = 25_000
_ROWS_BETWEEN_REOPENINGS = 500_000
_ROWS_A_DIGEST = 1_000_000
# Hyper gives the same result as Arrow for these. It spells other values differently as text.
_SAME_CASTS = {(BIGINT, DOUBLE), (BIGINT, TEXT), (BOOL, TEXT)}


@contextmanager
def open_target(block: HyperTarget | None, place: Place, scratch: Scratch) -> Iterator["HyperFile"]:
    """A copy, so that neither a load nor Tableau Desktop is in the way. It has a hyperd of its own."""
    try:
        copy = shutil.copyfile(place.backend.local_file(place.key), scratch.file(".hyper"))
    except OSError as error:
        raise disk_error(error, error.filename or scratch.root) from None
    checked = {"objectstore_validate_checksums": "1", "dbcache_memory_limit": "64m"}
    with start_hyper(checked) as hyper, hyper.connect() as connection:
        Hyper.attach(connection, copy, "copy")
        yield HyperFile(connection, "copy", scratch)
    copy.unlink()


class HyperFile(SqlTarget):
    finds_rows = True

    def __init__(self, connection: Any, alias: str, scratch: Scratch) -> None:
        self._connection, self._alias, self._scratch = connection, alias, scratch
        self._path: Path | None = None
        self._imported = 0
        self._long_imports: set[TableName] = set()

    @classmethod
    def for_writing(cls, connection: Any, path: Path, alias: str, scratch: Scratch) -> Self:
        Hyper.attach(connection, path, alias, writable=True)
        file = cls(connection, alias, scratch)
        file._path = path
        return file

    def _make_room(self, most_rows: int) -> None:
        if self._imported > most_rows:
            self._reopen()

    def _reopen(self) -> None:
        """hyperd keeps every block that it has written or read mapped, until the file is closed."""
        if self._path:
            self._imported = 0
            self.execute(f"DETACH DATABASE {quote(self._alias)}")
            with explained():
                Hyper.attach(self._connection, self._path, self._alias, writable=True)

    def execute(self, sql: str) -> None:
        with explained():
            self._connection.execute_command(sql)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with explained():
            rows = self._connection.execute_list_query(sql)
        return [tuple(map(_python_value, row)) for row in rows]

    def transaction(self) -> AbstractContextManager[None]:
        """Hyper cannot mix changes of columns and of rows in one. Writing to a copy stands in for it."""
        return nullcontext()

    def sql_name(self, table: TableName) -> str:
        return quote(self._alias, table.schema or "public", table.name)

    def create_schema(self, name: str) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(self._alias, name)}")

    def add_columns(self, table: TableName, schema: Mapping[str, str]) -> None:
        """In one statement, since each costs as much as the table is wide."""
        if added := [f"ADD COLUMN {quote(name)} {self.sql_type(kind)}" for name, kind in schema.items()]:
            self.execute(f"ALTER TABLE {self.sql_name(table)} {', '.join(added)}")

    def alter(self, change: TableChange) -> None:
        """hyperd compiles code for each new table, which takes longer than filling a small one."""
        if change.staying or list((change.before or {}).items()) != list(change.columns.items()):
            super().alter(change)
        else:
            self.execute(f"TRUNCATE {self.sql_name(change.table)}")
            self._fill(change)

    def _catalog(self, condition: str) -> list[tuple[Any, ...]]:
        tables = f"{quote(self._alias)}.pg_catalog"
        return self.query(
            f"SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod) "
            f"FROM {tables}.pg_class c JOIN {tables}.pg_namespace n ON n.oid = c.relnamespace "
            f"JOIN {tables}.pg_attribute a ON a.attrelid = c.oid "
            f"WHERE c.relkind = 'r' AND a.attnum > 0 AND {condition} ORDER BY c.oid, a.attnum"
        )

    def tables(self) -> dict[TableName, Schema]:
        found: dict[TableName, Schema] = {}
        for schema, table, column, kind in self._catalog("n.nspname NOT IN ('pg_catalog', 'pg_temp')"):
            found.setdefault(TableName(schema, table), {})[column] = shared_type(kind)
        return found

    def declared_columns(self, table: TableName) -> dict[str, str] | None:
        rows = self._catalog(f"n.nspname = {literal(table.schema)} AND c.relname = {literal(table.name)}")
        return {row[2]: row[3] for row in rows} or None

    def sample(self) -> None:
        """Renew the samples from which Hyper, here or in Tableau, plans its queries."""
        for name in self.tables():
            self.execute(f"ANALYZE {self.sql_name(name)}")

    def export(self, query: str, path: Path) -> None:
        self.execute(f"COPY ({query}) TO {literal(path)} WITH (FORMAT parquet)")

    def read(self, table: TableName, schema: Schema, rows: RowFilter = EVERY_ROW) -> Iterator[pa.Table]:
        self.export(self._select(table, map(quote, schema), rows), path := self._scratch.file(".parquet"))
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_STATEMENT_ROWS):
                yield normalise(pa.Table.from_batches([batch]))
        path.unlink()

    def find(self, table: TableName, rows: Piece, names: Mapping[str, str]) -> RowFilter | None:
        # No column of a table starts like these.
        aliases = {own: f"{SPELLING}{number}" for number, own in enumerate(rows.schema)}
        same = " AND ".join(
            f"{quote(names[own])} IS NOT DISTINCT FROM {quote(aliases[own])}" for own in aliases
        )
        condition = f"EXISTS (SELECT 1 FROM {self._relation(rows, aliases)} WHERE {same})"
        # A row that has a copy cannot be deleted alone.
        return RowFilter(condition=condition) if self.count(table, condition) == rows.rows else None

    def _relation(self, rows: Piece, names: Mapping[str, str]) -> str:
        casts = (
            f"CAST({quote(n)} AS {self.sql_type(kind)}) AS {quote(names[n])}"
            for n, kind in rows.schema.items()
        )
        return (
            f"(SELECT {', '.join(casts)} FROM external({literal(rows.path)}, format => 'parquet')) AS piece"
        )

    def digest_of(self, rows: Piece, names: Mapping[str, str]) -> int:
        """What these rows add to the digest of a table without hours."""
        return self._digests(self._relation(rows, names), names.values(), None).get("", 0)

    def digests(
        self, table: TableName, columns: Iterable[str], hour: str | None, rows: RowFilter = EVERY_ROW
    ) -> dict[str, int]:
        """A number for the rows of each hour in the column `hour`. A column of nulls does not change it."""
        chosen, columns = f"{self.sql_name(table)} WHERE ({rows})", list(columns)
        if not hour or table not in self._long_imports:
            return self._digests(chosen, columns, hour)
        found: dict[str, int] = {}
        for span in self._spans(chosen, quote(hour)):
            found |= self._digests(f"{chosen} AND {span}", columns, hour)
            self._reopen()
        return found

    def _spans(self, rows: str, hour: str) -> list[str]:
        """Conditions that share out the rows by hour, so that hyperd need not map them all at once."""
        starts = self.query(
            f"SELECT min(start) FROM (SELECT {hour} AS start, sum(count(*)) OVER (ORDER BY {hour}) AS total "
            f"FROM {rows} AND {hour} IS NOT NULL GROUP BY 1) AS hours "
            f"GROUP BY floor(total / {_ROWS_A_DIGEST}) ORDER BY 1"
        )
        later = [f"{hour} >= {hour_literal(hour_name(start))}" for (start,) in starts]
        spans = [f"{first} AND NOT {end}" for first, end in pairwise([*later, "false"])]
        return [*spans, f"{hour} IS NULL"]

    def _digests(self, rows: str, columns: Iterable[str], hour: str | None) -> dict[str, int]:
        # Hyper's own hash is quick on one value, and md5 costs four times as much.
        text = ", ".join(f"CAST({quote(name)} AS TEXT)" for name in sorted(columns))
        row = f"concat_ws('|', {text})"
        if not hour:
            # This one decides whether Tableau gets the table. So it tells which columns are null, and hashes
            # twice: the hash is so regular that two rows could swap a value and keep their sum.
            text = ", ".join(f"{literal(name)} || CAST({quote(name)} AS TEXT)" for name in sorted(columns))
            row = f"CAST(tableau.hash(concat_ws('|', {text})) AS TEXT)"
        values = [
            quote(hour) if hour else "CAST(NULL AS TIMESTAMP)",
            f"sum(tableau.hash({row}) % 1000000007)",
        ]
        found = self.query(f"SELECT {', '.join(values)} FROM {rows} GROUP BY 1")
        return {hour_name(start) if start else "": int(digest) for start, digest in found}

    def import_pieces(
        self,
        table: TableName,
        pieces: Sequence[Piece],
        schema: Mapping[str, str],
        names: Mapping[str, str],
        advance: Callable[[int], None],
    ) -> None:
        alike: dict[object, list[Piece]] = {}
        for piece in pieces:
            if not _hyper_can_cast(piece, schema):
                path = self._scratch.file(".parquet")
                piece = Piece.write(path, piece.tables(piece.present(schema)), piece.hour)
            alike.setdefault((frozenset(piece.schema.items()), piece.spelled), []).append(piece)
        # Between tables it costs less, as no block has to be unpacked again.
        self._make_room(_ROWS_BETWEEN_REOPENINGS // 4)
        left = sum(piece.rows for piece in pieces)
        if left > _ROWS_A_DIGEST:
            self._long_imports.add(table)
        for group in alike.values():
            stored = group[0].stored_names(schema)
            values = {name: quote(column) for name, column in stored.items()}
            one_by_one = HOUR in schema and HOUR not in pq.read_schema(group[0].path).names
            for batch in _batches(group, 0 if one_by_one else _STATEMENT_ROWS):
                if one_by_one:
                    values[HOUR] = hour_literal(batch[0].hour or "")
                # Going on with a table after that unpacks its last block, which a few rows are not worth.
                if left > _STATEMENT_ROWS:
                    self._make_room(_ROWS_BETWEEN_REOPENINGS)
                rows = sum(piece.rows for piece in batch)
                left, self._imported = left - rows, self._imported + rows
                taken = values or {next(iter(schema)): "NULL"}
                casts = (f"CAST({value} AS {self.sql_type(schema[name])})" for name, value in taken.items())
                columns = ", ".join(quote(names[name]) for name in taken)
                files = ", ".join(literal(piece.path) for piece in batch)
                self.execute(
                    f"INSERT INTO {self.sql_name(table)} ({columns}) "
                    f"SELECT {', '.join(casts)} FROM external(ARRAY[{files}], format => 'parquet')"
                )
                advance(rows)


def _python_value(value: Any) -> Any:
    if isinstance(value, Timestamp):
        return value.to_datetime()
    return value.to_date() if isinstance(value, Date) else value


def _hyper_can_cast(piece: Piece, schema: Mapping[str, str]) -> bool:
    return all(
        stored.startswith(SPELLING)
        or (kind := stored_type(piece.schema.get(name, schema[name]))) == schema[name]
        or (kind, schema[name]) in _SAME_CASTS
        for name, stored in piece.stored_names(schema).items()
    )


def _batches(pieces: Sequence[Piece], most_rows: int) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    rows = 0
    for piece in pieces:
        if batch and rows + piece.rows > most_rows:
            yield batch
            batch, rows = [], 0
        batch.append(piece)
        rows += piece.rows
    yield batch
