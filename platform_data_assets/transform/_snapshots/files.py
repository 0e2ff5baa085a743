"""Finds and reads the Parquet parts that make one site's snapshot of one entity."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from platform_data_assets.config._transformer.mapping import TransformerMapping
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.storage._backends.protocol import NotFound
from platform_data_assets.storage._datasets.parts import ROW_GROUP_ROWS
from platform_data_assets.storage._documents.document import fingerprint
from platform_data_assets.storage._raw import paths
from platform_data_assets.storage._raw.files import Ledger, RawFile, RawFiles
from platform_data_assets.storage.schema import (
    TEXT,
    Schema,
    arrow_schema,
    conform,
    normalise,
    safe_column,
    schema_of,
    type_of,
    union,
)
from platform_data_assets.transform._parsing.key_limits import MAX_TABLE_KEYS
from platform_data_assets.transform.patterns import input_for

SITE = "siteLuid"
NO_SITE = "tenant"
"""Stands for the site of a snapshot whose path names none."""
_GONE = "is gone"


class Incomplete(PlatformDataError):
    """A snapshot lacks a part, so using it would give a short table."""

    path = ""
    gone = False
    """The part was stored once, and has been pruned or deleted."""


class Outline(NamedTuple):
    """What a snapshot's bytes and footers tell."""

    rows: int
    digest: str
    columns: Schema


@dataclass
class Snapshot:
    entity: str
    site: str
    hour: str
    files: dict[str, RawFile] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._versions() | dict.fromkeys(self.missing, ""))

    def _versions(self, without: str = "") -> dict[str, str]:
        return {path: file.version for path, file in self.files.items() if path != without}

    def was_short(self, taken_as: str, fault: Incomplete) -> bool:
        """Whether the fault is in a part that came after the hour was taken, which shows it incomplete."""
        return bool(self.missing) or taken_as.endswith(fingerprint(self._versions(without=fault.path)))

    @property
    def pruned(self) -> bool:
        return any(file.pruned for file in self.files.values())

    def measure(self, raw: RawFiles, known: dict[str, Outline] | None = None) -> Outline:
        """Raises Incomplete. `known` collects outlines by digest, so that equal bytes are opened once."""
        contents, known = self._contents(raw), {} if known is None else known
        digest = fingerprint(sorted(contents))
        if digest not in known:
            opened, schema = self._open(contents)
            known[digest] = Outline(sum(file.metadata.num_rows for file in opened.values()), digest, schema)
        return known[digest]

    def read(self, raw: RawFiles) -> tuple[Schema, Iterator[pa.Table]]:
        """The parts, unioned by name, with `siteLuid`. Either this or the iteration may raise Incomplete."""
        opened, schema = self._open(self._contents(raw))
        return schema, self._tables(opened, schema)

    def _contents(self, raw: RawFiles) -> dict[str, tuple[str, bytes]]:
        """Each part's path and bytes, by hash: the same bytes under a second path are no further part."""
        if self.missing:
            raise self._incomplete(min(self.missing), "was listed but could not be downloaded")
        contents: dict[str, tuple[str, bytes]] = {}
        for path in sorted(self.files):
            try:
                content = raw.read(path)
            except NotFound:
                raise self._incomplete(path, _GONE) from None
            contents.setdefault(hashlib.sha256(content).hexdigest(), (path, content))
        return contents

    def _open(self, contents: dict[str, tuple[str, bytes]]) -> tuple[dict[str, pq.ParquetFile], Schema]:
        opened: dict[str, pq.ParquetFile] = {}
        schema: Schema = {}
        for path, content in contents.values():
            try:
                file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
                if not any(_have_same_rows(file, other) for other in opened.values()):
                    opened[path] = file
                schema = union([schema, {safe_column(c.name): type_of(c.type) for c in file.schema_arrow}])
            except (pa.ArrowException, OSError):
                raise self._incomplete(path, "is damaged") from None
            if len(schema) > MAX_TABLE_KEYS:
                raise self._incomplete(path, f"takes it past {MAX_TABLE_KEYS:,} columns")
        return opened, {**schema, SITE: TEXT}

    def _tables(self, opened: dict[str, pq.ParquetFile], schema: Schema) -> Iterator[pa.Table]:
        site = pa.scalar(None if self.site == NO_SITE else self.site, pa.string())
        tables = [arrow_schema(schema).empty_table()]
        for path, file in opened.items():
            try:
                for batch in file.iter_batches(ROW_GROUP_ROWS, use_threads=False):
                    batch.validate(full=True)
                    table = pa.Table.from_batches([batch]).rename_columns(
                        list(map(safe_column, batch.column_names))
                    )
                    table = conform(normalise(table), schema_of(table.schema), schema)
                    tables.append(
                        table.set_column(list(schema).index(SITE), SITE, pc.coalesce(table[SITE], site))
                    )
                    if sum(map(len, tables)) >= ROW_GROUP_ROWS:
                        yield pa.concat_tables(tables)
                        tables = tables[:1]
            except (pa.ArrowException, OSError, UnicodeDecodeError):
                raise self._incomplete(path, "is damaged") from None
        yield pa.concat_tables(tables)

    def _incomplete(self, path: str, cause: str) -> Incomplete:
        fault = Incomplete(f"The snapshot of site {self.site} for {self.hour} is not used: {path} {cause}.")
        fault.path, fault.gone = path, cause == _GONE
        return fault


def _have_same_rows(one: pq.ParquetFile, other: pq.ParquetFile) -> bool:
    """A part that was exported twice may differ in its bytes, by the order of its rows or by its writer."""
    schema = one.schema_arrow
    if one.metadata.num_rows != other.metadata.num_rows or schema != other.schema_arrow:
        return False
    try:
        # Distinct parts nearly always differ in their first column, so the others are seldom read.
        return _span(one) == _span(other) and all(
            _in_order(one, names) == _in_order(other, names) for names in (schema.names[:1], None)
        )
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        # Reading the snapshot tells which part is damaged.
        return False


def _span(file: pq.ParquetFile) -> list[pa.Scalar]:
    """Of the first column. It takes far less time than sorting that."""
    first = normalise(file.read(file.schema_arrow.names[:1], use_threads=False))
    return [pc.min_max(column) for column in first.columns]


def _in_order(file: pq.ParquetFile, columns: list[str] | None) -> pa.Table:
    table = normalise(file.read(columns, use_threads=False))
    names = [str(position) for position in range(table.num_columns)]
    return table.rename_columns(names).sort_by([(name, "ascending") for name in names])


def snapshots_of(
    ledger: Ledger, hour: str, mapping: TransformerMapping | None
) -> dict[tuple[str, str], Snapshot]:
    """An hour's snapshots by entity and site: those that the mapping takes, or with None all."""
    found: dict[tuple[str, str], Snapshot] = {}
    listed = ledger.hour(hour)
    for path in [*listed.files, *listed.missing]:
        place = paths.parse(path)
        if not place.type or (mapping and input_for(mapping.inputs, path) is None):
            continue
        key = place.type, place.site or NO_SITE
        snapshot = found.get(key) or found.setdefault(key, Snapshot(*key, hour))
        if path in listed.files:
            snapshot.files[path] = listed.files[path]
        else:
            snapshot.missing.add(path)
    return found
