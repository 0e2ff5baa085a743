"""Turns an hour's events and entities into the files that Tableau would deliver."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from random import Random

from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox import entities
from platform_data_assets.sandbox.event_types import Event
from platform_data_assets.sandbox.files import File
from platform_data_assets.sandbox.site import Site
from platform_data_assets.sandbox.switches import Plan

LONGEST_DELAY = 27 * HOUR
"""No file becomes available later than this after the start of its hour."""

_BROKEN = (
    b'{"eventType":"hist_logout","eventTi',
    b'{"name":"\xff"}',
    b'{"name":"\\ud83d"}',
    b"[1,2]",
    b"oops",
)
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def folder(prefix: str, hour: datetime) -> str:
    return f"{prefix}/{hour:y=%Y/m=%m/d=%d/h=%H}".lstrip("/")


def site_prefix(site: Site) -> str:
    return f"pod={site.pod}/siteLuid={site.luid}"


def encode_lines(events: Iterable[Event]) -> bytes:
    return "".join(f"{_encode(event)}\n" for event in events).encode()


def log_files(
    plan: Plan, prefix: str, site: str | None, hour: datetime, events: Iterable[Event]
) -> Iterator[File]:
    """One file for each event type."""
    where = folder(prefix, hour)
    chance = Random(f"{plan.seed} {where}")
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


def snapshot_files(plan: Plan, site: Site, hour: datetime) -> Iterator[File]:
    """Their bytes are made only when somebody asks for them."""
    where = folder(site_prefix(site), hour)
    chance = Random(f"{plan.seed} {where} snapshots")
    for entity in entities.NAMES:
        times = [_available_at(plan, hour, chance) for _ in range(plan.snapshot_parts)]
        for part, moment in enumerate(times):
            path = f"{where}/entityType={entity}/part-{part:05}-{chance.getrandbits(32):08x}.parquet"
            source = cache(partial(_snapshot_part, entity, site, hour, part, plan.snapshot_parts))
            yield File(path, moment, source, "snapshots", site.luid)
        if plan.success_markers:
            yield File(f"{where}/entityType={entity}/_SUCCESS", max(times), b"", "snapshots", site.luid)


def encode_parquet(rows: list[entities.Row], part: int = 0, parts: int = 1) -> bytes:
    # Imported late: a tenant that serves only logs starts faster without it.
    import pyarrow as pa
    import pyarrow.parquet as pq

    first, last = len(rows) * part // parts, len(rows) * (part + 1) // parts
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows).slice(first, last - first), sink)
    return bytes(sink.getvalue())


def _snapshot_part(entity: str, site: Site, hour: datetime, part: int, parts: int) -> bytes:
    return encode_parquet(entities.rows_of(entity, site, hour), part, parts)


def _available_at(plan: Plan, hour: datetime, chance: Random) -> datetime:
    is_late, delay, seconds = chance.random() < plan.late_files, chance.randint(1, 3), chance.randrange(240)
    if plan.edition == "standard":
        hour = hour.replace(hour=23)
    return hour + timedelta(minutes=55, seconds=seconds) + is_late * delay * HOUR


def _wrapped(event: Event, plan: Plan) -> Event:
    if plan.envelope == "flat":
        return event
    body = dict(event)
    metadata, trace = {"eventType": body.pop("eventType")}, body.pop("traceUuid")
    if plan.envelope == "metadata-inside":
        return {"event": body | {"metadata": metadata}, "traceUuid": trace}
    return {"event": body, "metadata": metadata, "traceUuid": trace}
