"""Datasets as the source of a table: their union by column name, and the legacy rows beside them."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from platform_data_assets.load.legacy import Legacy
from platform_data_assets.load.source import Hour, Source
from platform_data_assets.storage.documents import fingerprint
from platform_data_assets.storage.schema import Schema, stored_type, union
from platform_data_assets.storage.view import DatasetView
from platform_data_assets.targets.pieces import Piece

_HOUR_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d")


class DatasetSource(Source):
    def __init__(self, views: Sequence[DatasetView], legacy: Legacy | None = None) -> None:
        self.views, self._legacy = views, legacy
        self.version = fingerprint([view.version for view in views], legacy and legacy.view.version)
        self.hours = self._hours() if all(map(_is_hourly, views)) else None

    def _hours(self) -> dict[str, Hour]:
        versions: dict[str, list[str]] = {}
        rows: dict[str, int] = {}
        legacy = self._legacy.hours(self.views) if self._legacy else {}
        for summaries in [*(view.summaries for view in self.views), legacy]:
            for hour, summary in summaries.items():
                versions.setdefault(hour, []).append(summary.version)
                rows[hour] = rows.get(hour, 0) + summary.rows
        return {
            hour: Hour("+".join(versions[hour]), rows[hour], legacy[hour].rows if hour in legacy else 0)
            for hour in sorted(versions)
        }

    @property
    def datasets(self) -> dict[str, str]:
        return {view.paths.folder: view.version for view in self.views}

    @cached_property
    def schema(self) -> Schema:
        merged = union(view.index.schema for view in self.views)
        if self._legacy:
            merged = union([merged, self._legacy.schema(merged)])
        return {name: stored_type(kind) for name, kind in merged.items()}

    def pieces(self, hours: Collection[str] | None = None) -> list[Piece]:
        pieces = []
        for view in self.views:
            parts = [part for part in view.parts(hours) if part.rows]
            for part, path in zip(parts, view.files(parts), strict=True):
                pieces.append(Piece(path, part.rows, part.schema, part.spelled, part.partition))
        if self._legacy:
            pieces.extend(self._legacy.pieces(hours, self.schema))
        return pieces


def _is_hourly(view: DatasetView) -> bool:
    # A pipeline lies directly under transform/, and is hourly even while it has no hour.
    if not view.summaries:
        return view.paths.folder.rpartition("/")[0] == "transform"
    return all(map(_HOUR_NAME.fullmatch, view.summaries))
