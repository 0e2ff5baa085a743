"""The files that Tableau would deliver for an hour, and their lines as a plain reader sees them."""

import codecs
import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox._data import entities
from platform_data_assets.sandbox._data.columns import COLUMNS
from platform_data_assets.sandbox._data.event_types import Event
from platform_data_assets.sandbox._data.site import MadeUpSite
from platform_data_assets.sandbox.switches import TenantSpec
from platform_data_assets.storage._raw import paths

if TYPE_CHECKING:
    # Imported only for a snapshot: a tenant that serves only logs starts faster without it.
    import pyarrow as pa

LONGEST_DELAY = 27 * HOUR
"""No file becomes available later than this after the start of its hour."""

_BROKEN = (
    b'{"eventType":"hist_logout","eventTi',
    b'{"name":"\xff"}',
    b'{"name":"\\ud83d"}',
    b"[1,2]",
    b"oops",
)
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Line(NamedTuple):
    path: str
    number: int
    """From 1. Blank lines are numbered, and otherwise left out."""
    text: bytes
    event: dict[str, Any] | None
    """The record out of its envelope; None for a bad line."""


@dataclass
class File:
    path: str
    available_at: datetime
    source: bytes | Callable[[], bytes]
    kind: paths.Kind
    site: str | None
    """The LUID of the site that lists it; None for the tenant itself."""

    @property
    def content(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source()

    @cached_property
    def md5(self) -> str:
        return hashlib.md5(self.content, usedforsecurity=False).hexdigest()

    @cached_property
    def hour(self) -> str:
        return paths.parse(self.path).hour

    @cached_property
    def type(self) -> str | None:
        """The event type or the entity."""
        return paths.parse(self.path).type

    def lines(self) -> Iterator[Line]:
        content = self.content
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        for number, text in enumerate(content.removeprefix(codecs.BOM_UTF8).split(b"\n"), 1):
            if text.strip():
                yield Line(self.path, number, text.removesuffix(b"\r"), _event(text))


def _event(text: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(text.decode())
        if b"\\u" in text:
            json.dumps(record, ensure_ascii=False).encode()  # Refuses a lone surrogate.
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("event"), dict):
        record |= record.pop("event")
        if isinstance(record.get("metadata"), dict):
            record = {**record.pop("metadata"), **record}
    return record


def folder(prefix: str, hour: datetime) -> str:
    return f"{prefix}/{hour:y=%Y/m=%m/d=%d/h=%H}".lstrip("/")


def site_prefix(site: MadeUpSite) -> str:
    return f"pod={site.pod}/siteLuid={site.luid}"


def encode_lines(events: Iterable[Event]) -> bytes:
    return "".join(f"{_encode(event)}\n" for event in events).encode()


def log_files(
    plan: TenantSpec, prefix: str, site: str | None, hour: datetime, events: Iterable[Event]
) -> Iterator[File]:
    """One file for each event type."""
    where = folder(prefix, hour)
    chance = Random(f"{plan.seed} {folder(prefix, hour - plan.delay)}")
    by_type = defaultdict(list)
    for event in events:
        by_type[event["eventType"]].append(_wrapped(event, plan))
    for event_type, records in sorted(by_type.items()):
        content = encode_lines(records)
        name, broken, compressed = chance.getrandbits(48), chance.random(), chance.random()
        if broken < plan.broken_lines:
            first, _, rest = content.partition(b"\n")
            content = b"\n".join((first, _BROKEN[name % len(_BROKEN)], rest))
        if compressed < plan.gzip:
            content = gzip.compress(content, compresslevel=1, mtime=0)
        path = f"{where}/eventType={event_type}/ActivityLog-{name:012x}{plan.file_ending}"
        yield File(path, _available_at(plan, hour, chance), content, "activity_log", site)


def snapshot_files(plan: TenantSpec, site: MadeUpSite, hour: datetime) -> Iterator[File]:
    """Their bytes are made only when somebody asks for them."""
    where = folder(site_prefix(site), hour)
    chance = Random(f"{plan.seed} {folder(site_prefix(site), hour - plan.delay)} snapshots")
    for entity in entities.NAMES:
        times = [_available_at(plan, hour, chance) for _ in range(plan.snapshot_parts)]
        parts = cache(partial(_snapshot_parts, plan, entity, site, hour))
        for part, moment in enumerate(times):
            path = f"{where}/entityType={entity}/part-{part:05}-{chance.getrandbits(32):08x}.parquet"
            yield File(path, moment, partial(_nth, parts, part), "snapshots", site.luid)
        if plan.success_markers:
            yield File(f"{where}/entityType={entity}/_SUCCESS", max(times), b"", "snapshots", site.luid)


def encode_parquet(rows: list[entities.Row], part: int = 0, parts: int = 1) -> bytes:
    import pyarrow as pa

    return _parquet(pa.Table.from_pylist(rows), part, parts)


def _nth(parts: Callable[[], list[bytes]], part: int) -> bytes:
    return parts()[part]


def _snapshot_parts(plan: TenantSpec, entity: str, site: MadeUpSite, hour: datetime) -> list[bytes]:
    import pyarrow as pa

    rows = entities.rows_of(entity, site, hour)
    kinds, style = COLUMNS[entity], plan.parquet_types
    table = pa.table({name: _column([row[name] for row in rows], kinds[name], style) for name in kinds})
    int96 = style == "logical"
    return [_parquet(table, part, plan.snapshot_parts, int96) for part in range(plan.snapshot_parts)]


def _column(values: list[Any], kind: str, style: str) -> "pa.Array":
    import pyarrow as pa

    match kind, style:
        case "uuid", "logical":
            return pa.array([value and UUID(value).bytes for value in values], pa.uuid())
        case "json", "logical":
            return pa.array(values, pa.json_())
        case "time", "text":
            return pa.array([value and f"{value:%Y-%m-%d %H:%M:%S.%f}" for value in values], pa.string())
        case "time", _:
            return pa.array(values, pa.timestamp("us", "UTC"))
    return pa.array(values, {"integer": pa.int32, "long": pa.int64, "flag": pa.bool_}.get(kind, pa.string)())


def _parquet(table: "pa.Table", part: int, parts: int, int96: bool = False) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first, last = len(table) * part // parts, len(table) * (part + 1) // parts
    sink = pa.BufferOutputStream()
    # Arrow's own schema is left out, since Tableau's files can be relied on only for Parquet's.
    pq.write_table(
        table.slice(first, last - first),
        sink,
        store_schema=False,
        use_dictionary=False,
        use_deprecated_int96_timestamps=int96,
    )
    return bytes(sink.getvalue())


def _available_at(plan: TenantSpec, hour: datetime, chance: Random) -> datetime:
    is_late, delay, seconds = chance.random() < plan.late_files, chance.randint(1, 3), chance.randrange(240)
    if plan.edition == "standard":
        hour = hour.replace(hour=23)
    return hour + timedelta(minutes=55, seconds=seconds) + is_late * delay * HOUR


def _wrapped(event: Event, plan: TenantSpec) -> Event:
    if plan.envelope == "flat":
        return event
    body = dict(event)
    metadata, trace = {"eventType": body.pop("eventType")}, body.pop("traceUuid")
    if plan.envelope == "metadata-inside":
        return {"event": body | {"metadata": metadata}, "traceUuid": trace}
    return {"event": body, "metadata": metadata, "traceUuid": trace}
