"""DuckDB over datasets. Timestamps are plain TIMESTAMP values in UTC."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from platform_data_assets.storage._backends.protocol import Backend
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.manifest import Part
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage.quoting import identifier, literal
from platform_data_assets.storage.schema import (
    BIGINT,
    BYTES,
    TIMESTAMP,
    Schema,
    distinct_names,
    schema_of,
    source_column,
    stored_type,
)

__all__ = ["connect", "copy_to_part", "identifier", "literal", "path_literal", "select", "sql_type"]

ROW_NUMBER = "__row"


def path_literal(path: Path) -> str:
    """A path to read, which DuckDB will not take for a pattern."""
    return literal(re.sub(r"[\[*?]", r"[\g<0>]", str(path)))


def sql_type(kind: str) -> str:
    return "BLOB" if kind == BYTES else stored_type(kind).upper()


@contextmanager
def connect(backend: Backend, memory_limit: str = "1GB") -> Iterator[duckdb.DuckDBPyConnection]:
    """An in-memory database that downloads nothing, works in UTC and spills to the scratch folder."""
    with backend.scratch.folder() as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": memory_limit,
            "temp_directory": str(spill),
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def select(
    view: DatasetView,
    parts: Sequence[Part] | None = None,
    schema: Mapping[str, str] | None = None,
    *,
    verify: bool = True,
    numbered_from: Mapping[str, int] | None = None,
) -> str:
    """A query for the rows of `parts` (default all) in `schema` (default the dataset's).

    Names that differ only in case are told apart as `distinct_names` says. `numbered_from` adds the column
    `ROW_NUMBER`, and has the number of each part's first row, by its key.
    """
    schema = view.schema if schema is None else schema
    parts = [part for part in (view.parts() if parts is None else parts) if part.rows]
    alike: dict[object, list[tuple[Part, Path]]] = {}
    for part, path in zip(parts, view.files(parts, verify=verify), strict=True):
        alike.setdefault((tuple(part.schema.items()), part.spelled), []).append((part, path))
    selects = [_select_alike(group, schema, numbered_from) for group in alike.values()]
    if numbered_from is not None:
        schema = {**schema, ROW_NUMBER: BIGINT}
    nulls = ", ".join(f"NULL::{sql_type(kind)}" for kind in schema.values())
    rows = "\nUNION ALL ".join(selects) or f"SELECT {nulls or 'NULL'} WHERE false"
    names = ", ".join(map(identifier, map(distinct_names(schema).__getitem__, schema)))
    return f"SELECT * FROM ({rows}) AS parts({names or 'empty'})"


def _select_alike(
    group: Sequence[tuple[Part, Path]], schema: Mapping[str, str], numbered_from: Mapping[str, int] | None
) -> str:
    part, paths = group[0][0], [path for _, path in group]
    # Columns are taken by position, because DuckDB would confuse `groupId` with `groupID`.
    aliases = {name: f"c{position}" for position, name in enumerate(pq.read_schema(paths[0]).names)}
    columns = []
    for name, kind in schema.items():
        source = source_column(name, kind, part.schema, part.spelled) or ""
        value = aliases.get(source, "NULL")
        if source in aliases and part.schema.get(source, kind) == TIMESTAMP:
            value = f"make_timestamp(epoch_us({value}))"
        columns.append(f"{value}::{sql_type(kind)}")
    if numbered_from is not None:
        firsts = [numbered_from[each.key] for each, _ in group]
        columns.append(f"{firsts}[file_index::BIGINT + 1] + file_row_number")
    files = ", ".join(map(path_literal, paths))
    return (
        f"SELECT {', '.join(columns) or 'NULL'} "
        f"FROM read_parquet([{files}], hive_partitioning = false) AS part({', '.join(aliases.values())})"
    )


def copy_to_part(
    connection: duckdb.DuckDBPyConnection,
    query: str,
    dataset: Dataset,
    partition: str,
    *,
    rejects: bool = False,
) -> Part:
    """Store a query's result as a part, in the shared types."""
    relation = connection.sql(query)
    schema: Schema = schema_of(relation.limit(0).to_arrow_table().schema)
    columns = []
    for name, duck_type in zip(relation.columns, relation.types, strict=True):
        value = identifier(name)
        if schema.get(name) == TIMESTAMP:
            value = f"make_timestamptz(epoch_us({value}))"
        elif duck_type.id in ("list", "array", "struct", "map"):
            value = f"to_json({value})::TEXT"
        elif name in schema:
            # A sum of integers has 128 bits, which would otherwise be stored as text.
            schema[name] = "bigint" if duck_type.id == "hugeint" else schema[name]
            value = f"{value}::{sql_type(schema[name])}"
        columns.append(f"{value} AS {identifier(name)}")
    path = dataset.backend.scratch.file(".parquet")
    connection.execute(
        f"COPY (SELECT {', '.join(columns)} FROM ({query}\n)) TO {literal(path)} (FORMAT parquet)"
    )
    return dataset.add_part(partition, path, schema, rejects=rejects)
