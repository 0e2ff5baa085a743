"""Writes and inspects the Parquet files behind parts."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from platform_data_assets.storage.manifest import Part
from platform_data_assets.storage.schema import SPELLING, Schema, normalise, schema_of

ROW_GROUP_ROWS = 122_880
_SCHEMA_KEY = b"platform_data.schema"
_BLOCK = 1 << 20


def write_parquet(path: Path, tables: Iterable[pa.Table], schema: Schema | None = None) -> Schema:
    """Write at least one table, all with the same columns. Returns `schema`, or else the tables' own."""
    remaining = iter(tables)
    first = next(remaining)
    schema = schema_of(first.schema) if schema is None else schema
    first = normalise(first)
    # Statistics and dictionaries cost more time than they save in small, wide files.
    large = first.num_rows > 20_000
    with pq.ParquetWriter(
        path,
        first.schema,
        compression="snappy",
        use_dictionary=large,
        write_statistics=large,
        store_schema=False,
        write_batch_size=8192,
    ) as writer:
        writer.write_table(first, ROW_GROUP_ROWS)
        for table in remaining:
            writer.write_table(normalise(table), ROW_GROUP_ROWS)
        # With this a part explains itself, should its manifest be lost.
        writer.add_key_value_metadata({_SCHEMA_KEY: json.dumps(schema)})
    return schema


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            value = zlib.crc32(block, value)
    return value


def describe(path: Path, key: str, partition: str, schema: Schema | None = None) -> Part:
    footer = pq.read_metadata(path)
    if schema is None:
        recorded = (footer.metadata or {}).get(_SCHEMA_KEY)
        schema = json.loads(recorded) if recorded else schema_of(footer.schema.to_arrow_schema())
    names = footer.schema.to_arrow_schema().names
    spelled = tuple(name.removeprefix(SPELLING) for name in names if name.startswith(SPELLING))
    return Part(key, partition, footer.num_rows, path.stat().st_size, checksum(path), schema, spelled)
