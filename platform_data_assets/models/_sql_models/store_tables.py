"""The store's own records as two small tables that a SQL model may read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import pyarrow as pa

from platform_data_assets.config.entities import PULLED_ENTITIES
from platform_data_assets.hours import hour_start
from platform_data_assets.models.context import ModelRun
from platform_data_assets.models.tableau.events import whole_log
from platform_data_assets.storage._backends.protocol import Conflict
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.manifest import Partition
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage._documents.document import fingerprint
from platform_data_assets.storage._expiry import first_kept_hour
from platform_data_assets.storage._raw import paths
from platform_data_assets.storage._raw.departures import departed_sites
from platform_data_assets.storage._raw.ledger import Ledger
from platform_data_assets.storage.schema import BIGINT, DATE, TEXT, TIMESTAMP, arrow_schema

Row = dict[str, Any]
_TENANT = "tenant"
_DECIDING = ("users", "group_users", "next_gen_permissions", "projects", "projects_contents", "group_sets")
_COUNTS = """files bytes adopted_files missing_files events rejected_lines rejected_files
    missing_snapshot_files delivered_hours missing_hours fetched_hours snapshot_hours"""


class DeliveryDays:
    """`store.deliveries`: a row for each site and delivery day. Its hours are bits, midnight's the lowest."""

    schema = {"site_luid": TEXT, "day": DATE} | dict.fromkeys(_COUNTS.split(), BIGINT)

    def __init__(self, context: ModelRun) -> None:
        store = context.store
        self._files, self._snapshots = Ledger(store, "activity_log"), Ledger(store, "snapshots")
        self._log, self._first_day = whole_log(context), first_kept_hour(store)[:10]
        # The extract keeps its listings by all the filters of a run, and its sites by the type filter alone.
        listed, kept = store.document("state/extract/activity_log_listed.json").read(), first_kept_hour(store)
        # A day that has expired would otherwise pass for one on which nothing happened.
        self._listed = {
            filters: {day: hours for day, hours in days.items() if day >= kept[:10]}
            for filters, days in listed.items()
        }
        marks = store.document("state/extract/activity_log.json").read()
        self._types = {name for names in marks for name in names.lower().split(",") if name}
        self._sites = {site.lower(): (m["name"], m.get("lost", [])) for site, m in marks.get("", {}).items()}

    def slices(self) -> dict[str, object]:
        """What each day's rows are made from. It reads no manifest."""
        days: dict[str, list[object]] = defaultdict(lambda: [self.schema, self._sites])
        for view in filter(None, (self._files.view, self._snapshots.view, self._log)):
            for hour, summary in view.summaries.items():
                days[hour[:10]].append((hour, summary))
        for filters, listed in self._listed.items():
            for day, hours in listed.items():
                days[day].append((filters, hours))
        # The listings of expired days stay, and would pass for days on which nothing happened.
        return {day: each for day, each in days.items() if day > paths.UNDATED and day >= self._first_day}

    def rows(self, day: str) -> Iterator[Row]:
        sites: dict[str, Counter[str]] = defaultdict(Counter, {site: Counter() for site in self._sites})
        for number in range(24):
            for path, counts, hours in self._in_hour(f"{day}T{number:02}"):
                site = sites[(paths.parse(path).site or _TENANT).lower()]
                site.update(counts)
                site[hours] |= 1 << number
        for luid, site in sorted(sites.items()):
            lost = self._lost(luid, day)
            site["fetched_hours"] = self._fetched(luid, day, site["delivered_hours"], lost)
            site["missing_hours"] |= lost
            yield {"site_luid": luid, "day": date.fromisoformat(day)} | {n: site[n] for n in _COUNTS.split()}

    def _in_hour(self, name: str) -> Iterator[tuple[str, Mapping[str, int], str]]:
        """Each file, what it adds to its site's counts, and the column of hours that it marks, if any."""
        hour, snapshots = self._files.hour(name), self._snapshots.hour(name)
        built = self._log and self._log.partition(name)
        record: dict[str, Any] = built.meta if built else {}
        read, lacking = record.get("files", {}), record.get("lacking", ())
        for path, file in hour.files.items():
            _, events, rejects = read.get(path, ("", 0, 0))
            counts = {"files": 1, "bytes": file.size, "events": events, "rejected_lines": rejects}
            counts["rejected_files"] = int(rejects > 0 and not events)
            # To an answer, a file that the log's table lacks is as missing as one that never came.
            is_unread = path in lacking or (path not in read and file.size > 0)
            counts |= {"missing_files": int(is_unread), "adopted_files": int(not file.delivered)}
            yield path, counts, "delivered_hours"
        for path in (hour.missing | hour.lost) - hour.files.keys():
            yield path, {"missing_files": 1}, "missing_hours"
        for path in snapshots.files:
            yield path, {}, "" if paths.parse(path).type in PULLED_ENTITIES else "snapshot_hours"
        for path in snapshots.missing:
            yield path, {"missing_snapshot_files": 1}, ""

    def _lost(self, site: str, day: str) -> int:
        """The hours that Tableau no longer had when it was asked."""
        _, expired = self._sites.get(site, ("", ()))
        return sum(1 << n for n in range(24) if any(a <= f"{day}T{n:02}" <= b for a, b in expired))

    def _fetched(self, site: str, day: str, delivered: int, lost: int) -> int:
        """The hours in which all of the site's files were asked for. A run for some types is not that."""
        name, _ = self._sites.get(site, ("", ()))
        listed = in_part = 0
        for filters, days in self._listed.items():
            words = set(filters.lower().split(",")) - {""}
            if words & self._types:
                in_part |= days.get(day, 0)
            elif not words or words & {site, name.lower(), "all"}:
                listed |= days.get(day, 0)
        return listed & ~lost | delivered & ~in_part


class HistorySpans:
    """`store.histories`: by site, when the history of each entity that decides access starts and ends."""

    schema = dict.fromkeys(("site_luid", "entity"), TEXT) | dict.fromkeys(
        ("first_snapshot", "left_at"), TIMESTAMP
    )

    def __init__(self, context: ModelRun) -> None:
        self._left = departed_sites(context.store.backend)
        self._first: dict[tuple[str, str], str] = {}
        for entity in _DECIDING:
            view = context.store.dataset(f"transform/history/{entity}").read()
            # A month's partition is named `<day>_<site>`, and records its snapshots, the empty ones too.
            for name in view.summaries:
                key = name.partition("_")[2], entity
                if key not in self._first and (month := view.partition(name)) and month.meta.get("snapshots"):
                    self._first[key] = min(month.meta["snapshots"])

    def slices(self) -> dict[str, object]:
        return {"all": (sorted(self._first.items()), self._left)}

    def rows(self, _: str) -> Iterator[Row]:
        for (site, entity), hour in sorted(self._first.items()):
            left = hour_start(self._left[site]) if site in self._left else None
            yield dict(zip(self.schema, (site.lower(), entity, hour_start(hour), left), strict=True))


_TABLES: dict[str, type[DeliveryDays | HistorySpans]] = {
    "store.deliveries": DeliveryDays,
    "store.histories": HistorySpans,
}


def refresh(context: ModelRun, tables: Iterable[str], *, dry: bool = False) -> list[str]:
    """Update those of these tables that are the store's records, and name those that were behind."""
    behind = []
    for table in sorted(_TABLES.keys() & set(map(str.lower, tables))):
        source = _TABLES[table](context)
        dataset = context.store.dataset(f"models/{table.replace('.', '/')}", table)
        context.folders[table] = dataset.folder
        view = dataset.read() if dry else dataset.read_checked()
        months: dict[str, dict[str, str]] = defaultdict(dict)
        for day, made_from in sorted(source.slices().items()):
            months[day[:7]][day] = fingerprint(made_from)
        built = {name: summary.fingerprint for name, summary in view.summaries.items()}
        stale = {name: days for name, days in months.items() if built.get(name) != fingerprint(days)}
        if stale or built.keys() - months.keys() or not view.exists:
            behind.append(table)
            # The other writer has read the same records.
            with suppress(Conflict):
                if not dry:
                    changed = [_month(source, dataset, view, name, days) for name, days in stale.items()]
                    dataset.commit(view, changed, remove=built.keys() - months.keys(), columns=source.schema)
    return behind


def _month(
    source: DeliveryDays | HistorySpans, dataset: Dataset, view: DatasetView, name: str, days: dict[str, str]
) -> Partition:
    """Only the days that have changed are counted again."""
    old = view.partition(name)
    same = {day for day, _ in days.items() & old.meta.items()} if old and old.fingerprint else set()
    kept = view.table(view.parts([name])).to_pylist() if same else []
    rows = [row for row in kept if str(row["day"]) in same]
    rows += [row for day in days if day not in same for row in source.rows(day)]
    part = dataset.write_part(name, pa.Table.from_pylist(rows, arrow_schema(source.schema)), source.schema)
    return Partition(name, fingerprint(days), (part,), meta=days)
