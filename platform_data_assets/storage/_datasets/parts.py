"""Writes and inspects the Parquet files behind parts."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from platform_data_assets.storage._datasets.manifest import Part
from platform_data_assets.storage.schema import FILE, SPELLING, Schema, normalise, schema_of

ROW_GROUP_ROWS = 122_880
_SCHEMA_KEY = b"platform_data.schema"
_BLOCK = 1 << 20
_BUFFER = 1 << 18
# Ids and times seldom repeat. Giving up on their dictionary early is quicker, and the file is smaller.
_DICTIONARY_BYTES = 1 << 16


class Content(NamedTuple):
    schema: Schema
    rows: int
    columns: list[str]
    """Hidden ones too."""


def write_parquet(path: Path, tables: Iterable[pa.Table], schema: Schema | None = None) -> Content:
    """Write at least one table, all with the same columns. `schema` is by default the tables' own."""
    remaining = iter(tables)
    first = next(remaining)
    schema = schema_of(first.schema) if schema is None else schema
    first = normalise(first)
    # Statistics and dictionaries cost more time than they save in small, wide files.
    large = first.num_rows > 20_000
    with (
        pa.output_stream(path, None, _BUFFER) as file,
        pq.ParquetWriter(
            file,
            first.schema,
            compression="snappy",
            use_dictionary=large or [FILE],
            dictionary_pagesize_limit=_DICTIONARY_BYTES,
            write_statistics=large,
            store_schema=False,
            write_batch_size=8192,
        ) as writer,
    ):
        writer.write_table(first, ROW_GROUP_ROWS)
        rows = first.num_rows
        for table in remaining:
            rows += table.num_rows
            writer.write_table(normalise(table), ROW_GROUP_ROWS)
        # With this a part explains itself, should its manifest be lost.
        writer.add_key_value_metadata({_SCHEMA_KEY: json.dumps(schema)})
    return Content(schema, rows, first.column_names)


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            value = zlib.crc32(block, value)
    return value


def inspect(path: Path, schema: Schema | None = None) -> Content:
    footer = pq.read_metadata(path)
    stored = footer.schema.to_arrow_schema()
    if schema is None:
        recorded = (footer.metadata or {}).get(_SCHEMA_KEY)
        schema = json.loads(recorded) if recorded else schema_of(stored)
    return Content(schema, footer.num_rows, stored.names)


def describe(path: Path, key: str, partition: str, content: Content | None = None) -> Part:
    schema, rows, columns = content or inspect(path)
    spelled = tuple(name.removeprefix(SPELLING) for name in columns if name.startswith(SPELLING))
    return Part(key, partition, rows, path.stat().st_size, checksum(path), schema, spelled)
