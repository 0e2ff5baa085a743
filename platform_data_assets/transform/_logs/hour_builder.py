"""Builds one delivery hour of one pipeline: new rows, and the old ones that are carried over."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from platform_data_assets.errors import PlatformDataError
from platform_data_assets.storage._datasets import salvage
from platform_data_assets.storage._datasets.manifest import LACKING, Part, Partition
from platform_data_assets.storage._datasets.view import DamagedParts
from platform_data_assets.storage._raw.files import RawFiles
from platform_data_assets.storage.schema import (
    BIGINT,
    FILE,
    HOUR,
    LINE,
    TEXT,
    Schema,
    arrow_schema,
    hour_values,
    union,
)
from platform_data_assets.transform._logs.pipeline import UNFINISHED, HourPlan
from platform_data_assets.transform._logs.rejects import SOURCE_FILE, reject_rows, write_rejects
from platform_data_assets.transform._logs.shaping import reshape
from platform_data_assets.transform._parsing.frame import Frame, inferred_types, merge_in_order

_PART_ROWS = 60_000
RESTORED = "restored"
"""The file of stand-ins: rows that came back from a target, for those of raw files that are gone."""
EVENT_KEY = ("eventTime", "eventType", "siteLuid", "traceUuid")


class LostRows(PlatformDataError):
    """A damaged part held rows that no raw file can give again."""


class HourBuilder:
    def __init__(self, plan: HourPlan) -> None:
        self.plan, self._pipeline = plan, plan.pipeline
        self._pending: list[Frame] = []
        self._parts: list[Part] = []
        self._rejects: list[Part] = []
        self.rows: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.read: set[str] = set()
        self.carried: set[str] = set()
        self._replaced: set[str] = set()
        self._inferred: Schema = {}
        self._restored = set(plan.old.meta.get("restored", ())) if plan.old else set()
        """The raw files for whose rows others stand in."""
        self._returned: list[Frame] = []

    def add_rows(self, frame: Frame, counts: dict[str, int]) -> None:
        self.rows.update(counts)
        if back := self._restored.intersection(counts):
            events = frame.only(EVENT_KEY, [FILE])
            theirs = pc.is_in(events.table[FILE].cast(pa.string()), pa.array(back))
            self._returned.append(Frame(events.table.filter(theirs), events.schema))
        self._pending.append(frame)
        if sum(map(len, self._pending)) >= _PART_ROWS:
            self._flush()

    def add_rejects(self, rejects: Sequence[tuple[str, int, str, bytes]]) -> None:
        self._write_rejects(reject_rows(self.plan.hour, rejects))

    def finish(self, raw: RawFiles, unavailable: set[str]) -> Partition:
        plan = self.plan
        self.read = plan.to_read - unavailable
        if plan.old and plan.same_recipe and plan.old.fingerprint and not self.read:
            return self._with_gaps(plan.old)
        return self._with_gaps(self._build(raw))

    def restore(self, rows: Frame | None, paths: Sequence[str] | None) -> Partition:
        """The built hour with further rows, which stand for these raw files, or for all that it lacks."""
        plan = self.plan
        old = plan.old or Partition(plan.hour, "", meta={"recipe": self._pipeline.recipe, "files": {}})
        self._restored.update(old.meta.get("lacking", ()) if paths is None else paths)
        earlier = [Frame(table, part.schema) for part, table in self._surviving(old.parts, FILE, set())]
        earlier = [
            Frame(each.table.filter(pc.equal(each.table[FILE], RESTORED)), each.schema) for each in earlier
        ]
        count = sum(map(len, earlier))
        if rows and (rows := without(rows, earlier)):
            rows.put_hidden(FILE, pa.repeat(RESTORED, len(rows)))
            last = max(pc.max(each.table[LINE]).as_py() or 0 for each in earlier) if earlier else 0
            rows.put_hidden(LINE, pa.arange(last + 1, last + 1 + len(rows)))
            self.carried.add(RESTORED)
            self.add_rows(reshape(self._pipeline.mapping, rows), {RESTORED: len(rows)})
            self._flush()
        meta = {**old.meta, "files": old.meta["files"] | {RESTORED: ["", count + self.rows[RESTORED], 0]}}
        return self._with_gaps(replace(old, parts=(*old.parts, *self._parts), meta=meta))

    def _with_gaps(self, built: Partition) -> Partition:
        """Record the raw files that could not be read, and whose rows it does not hold from before."""
        plan, restored = self.plan, self._restored - self.read
        before = set(plan.old.meta.get("lacking", ())) if plan.old else set()

        def is_held(path: str) -> bool:
            if path not in plan.old_files:
                return bool(self.rows[path]) or not plan.raw[path].size
            return path not in before and plan.old_files[path][0] in ("", plan.raw[path].version)

        lacking = sorted(path for path in plan.to_read - self.read - restored if not is_held(path))
        meta = {**built.meta, "lacking": lacking, "restored": sorted(restored)}
        awaited = not all(plan.raw[path].pruned for path in lacking)
        return replace(
            built,
            fingerprint=plan.fingerprint + LACKING * bool(lacking) + UNFINISHED * awaited,
            meta={name: value for name, value in meta.items() if value or name == "files"},
        )

    def _build(self, raw: RawFiles) -> Partition:
        plan, old = self.plan, self.plan.old
        if old is None and plan.to_read - self.read:
            # With the manifests lost, parts on disk may be the only copy of those files' rows.
            old = salvage.partition(
                self._pipeline.dataset.backend, self._pipeline.dataset.paths, plan.hour, None
            )
        if old:
            self._carry_over(old, raw)
        if self.read and not self._parts and not self._pending:
            columns = self._pipeline.columns
            self._pending.append(Frame(empty_rows(columns), dict(columns)))
        self._flush()
        versions = dict.fromkeys(self.carried, "")
        for path in plan.old_files.keys() - self._replaced:
            versions[path] = plan.old_files[path][0] if plan.same_recipe else ""
        versions |= {path: plan.raw[path].version for path in self.read}
        files = {path: [versions[path], self.rows[path], self.rejected[path]] for path in sorted(versions)}
        stored = union(part.schema for part in self._parts)
        inferred = {name: kind for name, kind in self._inferred.items() if stored.get(name) != kind}
        meta = {"recipe": self._pipeline.recipe, "files": files, "inferred": inferred}
        return Partition(plan.hour, plan.fingerprint, tuple(self._parts), tuple(self._rejects), meta)

    def _carry_over(self, old: Partition, raw: RawFiles) -> None:
        plan = self.plan
        # A file that the mapping no longer takes is dropped only while it could be read again.
        unmatched = (plan.old_files.keys() | (() if plan.old_files else plan.raw)) - plan.inputs.keys()
        replaced = self._replaced = self.read | (
            raw.present(unmatched).keys() if unmatched and not plan.same_recipe else set()
        )
        needed = {path for path, entry in plan.old_files.items() if any(entry[1:])} - replaced
        if plan.old_files and not needed:
            return
        try:
            for part, table in self._surviving(old.parts, FILE, replaced):
                frame = Frame(table.drop_columns(HOUR), part.schema, old.meta.get("inferred", {}))
                for each in self._less_returned(frame) if self._returned else [frame]:
                    counts = _count(each.table[FILE])
                    self.add_rows(each if plan.same_recipe else reshape(self._pipeline.mapping, each), counts)
            for _, table in self._surviving(old.rejects, SOURCE_FILE, replaced):
                self._write_rejects(table)
        except DamagedParts:
            if old.fingerprint:
                raise
            raise LostRows(
                f"A part of the hour {plan.hour} is missing or damaged, and the raw files of some rows "
                f"are gone ({min(needed, default='unknown')}). The hour is left as it is. Restore "
                f"{self._pipeline.dataset.folder} from a backup, or extract that hour again."
            ) from None

    def _less_returned(self, frame: Frame) -> Iterator[Frame]:
        """A raw file that has come back takes the place of its stand-ins."""
        stands_in = pc.equal(frame.table[FILE], RESTORED)
        stand_ins = without(replace(frame, table=frame.table.filter(stands_in)), self._returned)
        return filter(len, [replace(frame, table=frame.table.filter(pc.invert(stands_in))), stand_ins])

    def _surviving(
        self, parts: Sequence[Part], column: str, replaced: set[str]
    ) -> Iterator[tuple[Part, pa.Table]]:
        gone = pa.array(replaced, pa.string())
        for part, path in zip(parts, self._pipeline.view.files(parts), strict=True):
            with pq.ParquetFile(path) as file:
                table = file.read()
            table = table.filter(pc.invert(pc.is_in(table[column], gone)))
            if table.num_rows:
                self.carried.update(_count(table[column]))
                yield part, table

    def _write_rejects(self, table: pa.Table) -> None:
        self.rejected.update(_count(table[SOURCE_FILE]))
        self._rejects.append(write_rejects(self._pipeline.dataset, self.plan.hour, table))

    def _flush(self) -> None:
        if not self._pending:
            return
        frame, *others = self._pending
        if others:
            for each in self._pending:
                each.put_hidden(FILE, each.table[FILE].cast(pa.string()))
            frame = merge_in_order(self._pending)
        self._inferred = union([self._inferred, inferred_types(self._pending)])
        self._pending = []
        frame.put_hidden(HOUR, hour_values(self.plan.hour, len(frame)))
        schema = {name: frame.schema[name] for name in self._pipeline.order(frame.schema)}
        # An hour's first build holds nothing that its raw files do not.
        table, durable = frame.filled(list(schema)), bool(self.plan.old or self.carried)
        self._parts.append(self._pipeline.dataset.write_part(self.plan.hour, table, schema, durable=durable))


def empty_rows(columns: dict[str, str]) -> pa.Table:
    return arrow_schema({**columns, FILE: TEXT, LINE: BIGINT}).empty_table()


def _count(paths: pa.ChunkedArray) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in pc.value_counts(paths).to_pylist()}


def without(stand_ins: Frame, others: Iterable[Frame]) -> Frame:
    """Each of the other rows takes the place of one stand-in for the same event."""
    names = [name for name in EVENT_KEY if stand_ins.text(name).null_count < len(stand_ins)]

    def keys(frame: Frame) -> list[tuple[str | None, ...]]:
        columns = [frame.text(name).to_pylist() for name in names]
        return list(zip(*columns, strict=True)) if names else [()] * len(frame)

    left = Counter(key for frame in others for key in keys(frame))
    stays = []
    for key in keys(stand_ins):
        left[key] -= 1
        stays.append(left[key] < 0)
    return Frame(stand_ins.table.filter(stays), stand_ins.schema, stand_ins.inferred) if stays else stand_ins
