"""The newest complete snapshot of each site, as one dataset an entity."""

from functools import cache
from typing import Any

from platform_data_assets.config.transformer import TransformerMapping
from platform_data_assets.report import Report
from platform_data_assets.storage.dataset import Dataset
from platform_data_assets.storage.documents import fingerprint
from platform_data_assets.storage.manifest import Partition, reuse_equal_parts
from platform_data_assets.storage.raw import RawFiles
from platform_data_assets.storage.view import DatasetView
from platform_data_assets.transform.patterns import input_for
from platform_data_assets.transform.snapshot_files import SITE, Incomplete, Snapshot, snapshots_of

_CANDIDATE_HOURS = 8
"""How many of a site's newest hours are tried, if the newest are incomplete."""


class LatestSnapshots:
    def __init__(self, raw: RawFiles, mapping: TransformerMapping) -> None:
        self._raw, self._mapping = raw, mapping
        self._ledger = raw.ledger("snapshots")
        self._in_hour = cache(lambda hour: snapshots_of(self._ledger, hour, mapping))
        # Remembering each site's newest hours saves reading the whole ledger on every run.
        record = raw.store.document(f"state/snapshots/{mapping.output_filename}.json")
        self._newest: dict[str, dict[str, list[str]]] = {}
        self._delivered: list[str] = []
        if self._ledger.versions:
            record.update(self._take_in_new_hours)

    def _take_in_new_hours(self, record: dict[str, Any]) -> None:
        recipe = fingerprint([each.model_dump() for each in self._mapping.inputs])
        if record.get("recipe") != recipe:
            record.update(recipe=recipe, seen={}, newest={}, delivered=[])
        for hour, version in self._ledger.versions.items():
            if record["seen"].get(hour) == version:
                continue
            for entity, site in snapshots_of(self._ledger, hour, self._mapping):
                sites = record["newest"].setdefault(entity, {})
                sites[site] = sorted({*sites.get(site, ()), hour}, reverse=True)[:_CANDIDATE_HOURS]
            delivered = (entity for entity, _ in snapshots_of(self._ledger, hour, None))
            record["delivered"] = sorted({*record["delivered"], *delivered})
            record["seen"][hour] = version
        self._newest, self._delivered = record["newest"], record["delivered"]

    @property
    def entities(self) -> list[str]:
        """Those that the mapping takes and that have arrived, known beforehand or not."""
        return sorted(self._newest)

    @property
    def delivered(self) -> list[str]:
        return self._delivered

    def build(self, entity: str, dataset: Dataset, report: Report) -> DatasetView:
        view = dataset.read_checked()
        chosen = (
            self._choose([self._in_hour(hour).get((entity, site)) for hour in hours], dataset, view, report)
            for site, hours in sorted(self._newest.get(entity, {}).items())
        )
        changed = {each.name: each for each in chosen if each}
        unwanted = [
            each.name for each in view.partitions() if each.name not in changed and self._is_left_out(each)
        ]
        if not changed and not unwanted:
            return view
        sites = {each.name: each for each in view.partitions() if each.name not in unwanted} | changed
        names = [name for _, each in sorted(sites.items()) for part in each.parts for name in part.schema]
        order = [*dict.fromkeys(name for name in names if name != SITE), SITE]
        view = dataset.commit(view, list(changed.values()), remove=unwanted, order=order)
        for site, each in changed.items():
            report.add(site, rows=each.summary.rows, bytes=each.parts[0].size, files=len(each.meta["files"]))
        return view

    def _is_left_out(self, site: Partition) -> bool:
        """Whether the mapping was edited so that it no longer takes this site."""
        paths = site.meta.get("files")
        return paths is not None and all(input_for(self._mapping.inputs, path) is None for path in paths)

    def _choose(
        self, candidates: list[Snapshot | None], dataset: Dataset, view: DatasetView, report: Report
    ) -> Partition | None:
        """The site's new partition, or None to keep what it has. Only a short hour gives way to an older."""
        short = False
        for snapshot in filter(None, candidates):
            old = view.partition(snapshot.site)
            if old and old.fingerprint == snapshot.fingerprint:
                return None
            if old and old.fingerprint and not short and snapshot.hour < old.meta["hour"]:
                return None
            try:
                schema, tables = snapshot.read(self._raw)
                part = dataset.write_part(snapshot.site, tables, schema)
            except Incomplete as error:
                report.warn(str(error))
                if old and old.meta.get("hour") == snapshot.hour:
                    short = snapshot.was_short(old.fingerprint, error)
                continue
            meta = {
                "hour": snapshot.hour,
                "snapshot_time": f"{snapshot.hour}:00:00Z",
                "files": sorted(snapshot.files),
            }
            return reuse_equal_parts(Partition(snapshot.site, snapshot.fingerprint, (part,), meta=meta), old)
        return None
