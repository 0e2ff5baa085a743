"""The raw files under `extract/`, and the ledger that tells later stages which are new."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import BinaryIO, NamedTuple

from platform_data_assets.errors import ConfigError
from platform_data_assets.storage import raw_paths
from platform_data_assets.storage.backend import Conflict, Entry, NotFound
from platform_data_assets.storage.documents import attempts, fingerprint
from platform_data_assets.storage.manifest import Partition, group_of
from platform_data_assets.storage.raw_paths import ROOT, Kind, Layout
from platform_data_assets.storage.store import Store
from platform_data_assets.storage.view import DatasetView

REFERENCE = f"{ROOT}/reference"
"""Holds `<entity>/pulled=<time>/page-<number>.json`."""
_NOT_DELIVERED = re.compile(r"(^|/)(\.[^/]*|_SUCCESS|Thumbs\.db|desktop\.ini|[^/]*\.(tmp|crc))$")


class RawFile(NamedTuple):
    size: int
    stored_at: float
    pruned: bool = False

    @property
    def version(self) -> str:
        return f"{self.size}@{self.stored_at}"


class RawHour(NamedTuple):
    files: dict[str, RawFile]
    """By Tableau's path. A file stays here after it expires or is pruned."""
    missing: set[str]
    """Paths that Tableau listed and that could not be had."""


class Ledger:
    """The files of one kind, by delivery hour."""

    def __init__(self, store: Store, kind: Kind) -> None:
        self.kind = kind
        self.dataset = store.dataset(f"state/raw/{kind}")
        self.view: DatasetView = self.dataset.read()

    @property
    def versions(self) -> dict[str, str]:
        """A value for each hour that changes when its files do. Reads no manifest."""
        return {hour: summary.fingerprint for hour, summary in self.view.summaries.items()}

    def hour(self, name: str) -> RawHour:
        meta = found.meta if (found := self.view.partition(name)) else {}
        files = {path: RawFile(*entry) for path, entry in meta.get("files", {}).items()}
        return RawHour(files, set(meta.get("missing", ())))

    def record(self, sizes: Mapping[str, int], missing: Iterable[str] = ()) -> list[str]:
        """Note files that were just stored, and those that could not be. Returns the hours that changed."""
        stamp, missing = round(time.time(), 3), set(missing)

        def change(hour: RawHour, path: str) -> None:
            if path in sizes:
                hour.files[path] = RawFile(sizes[path], stamp)
                hour.missing.discard(path)
            elif path not in hour.files:
                hour.missing.add(path)

        return self.update([*sizes, *missing], change)

    def mark_pruned(self, paths: Iterable[str]) -> None:
        self.update(
            paths, lambda hour, path: hour.files.update({path: hour.files[path]._replace(pruned=True)})
        )

    def update(self, paths: Iterable[str], change: Callable[[RawHour, str], None]) -> list[str]:
        """Have `change` edit each path's hour in place, and commit a day at a time."""
        days: dict[str, dict[str, list[str]]] = {}
        for path in paths:
            hour = raw_paths.parse(path).hour
            days.setdefault(group_of(hour), {}).setdefault(hour, []).append(path)
        return [name for _, hours in sorted(days.items()) for name in self._update_day(hours, change)]

    def _update_day(self, hours: dict[str, list[str]], change: Callable[[RawHour, str], None]) -> list[str]:
        changed: list[Partition] = []
        for _ in attempts(self.dataset.folder):
            changed = []
            for name, paths in hours.items():
                hour = self.hour(name)
                for path in paths:
                    change(hour, path)
                if hour != self.hour(name):
                    meta = {"files": hour.files, "missing": sorted(hour.missing)}
                    changed.append(Partition(name, fingerprint(meta), meta=meta))
            try:
                self.view = self.dataset.commit(self.view, changed) if changed else self.view
                break
            except Conflict:
                self.view = self.dataset.read()
        return [each.name for each in changed]


class RawFiles:
    def __init__(self, store: Store, layout: Layout | None = None) -> None:
        self.store, self._asked = store, layout

    def ledger(self, kind: Kind) -> Ledger:
        """The ledger as it is now. A tree that has none, such as another tool's, is adopted first."""
        ledger = Ledger(self.store, kind)
        if not ledger.view.exists:
            self.scan()
            return Ledger(self.store, kind)
        return ledger

    @cached_property
    def layout(self) -> Layout:
        """That of the files in the store; for an empty store, the one asked for."""
        found = self._layouts(ROOT)
        if len(found) > 1:
            raise self._mixed(found)
        if self._asked and found and self._asked not in found:
            raise ConfigError(
                f"--extract-path-layout is {self._asked}, but {self.store.backend.location}/{ROOT} is "
                f"{next(iter(found))}, and layouts cannot mix. Leave the flag out, or use another store."
            )
        return next(iter(found), self._asked or "date-first")

    def _layouts(self, folder: str) -> dict[Layout, str]:
        """Walk down only as far as the step that tells the layouts apart."""
        found: dict[Layout, str] = {}
        for name in self.store.backend.children(folder)[0]:
            path = f"{folder}/{name}"
            if name.startswith("y="):
                found["date-first"] = path
            elif name.startswith(("eventType=", "entityType=")):
                if "schema-first" not in found and any(
                    step.startswith("y=") for step in self.store.backend.children(path)[0]
                ):
                    found["schema-first"] = path
            elif path != REFERENCE:
                found |= self._layouts(path)
        return found

    def _mixed(self, found: dict[Layout, str]) -> ConfigError:
        examples = " and ".join(f"{layout} ({path})" for layout, path in sorted(found.items()))
        return ConfigError(
            f"{self.store.backend.location} mixes two path layouts: {examples}. Move all files into one."
        )

    def key(self, path: str) -> str:
        return raw_paths.key_of(path, self.layout)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """Raises NotFound for a file that has expired or was pruned."""
        with ExitStack() as stack:
            try:
                file = stack.enter_context(self.store.backend.open(self.key(path)))
            except NotFound:
                # Another tool stores names as they come, with no escapes.
                key = f"{ROOT}/{raw_paths.in_layout(path, self.layout)}"
                file = stack.enter_context(self.store.backend.open(key))
            yield file

    def present(self, paths: Iterable[str]) -> dict[str, Entry]:
        """Those of the paths that are in the store, found by listing their days' folders."""
        wanted = set(paths)
        folders = {re.sub(r"(?<=/)h=.*|[^/]*$", "", self.key(path), count=1).rstrip("/") for path in wanted}
        backend = self.store.backend
        listings = backend.map(lambda folder: list(backend.walk(folder)), folders)
        found = ((raw_paths.path_of(entry.key), entry) for listing in listings for entry in listing)
        return {path: entry for path, entry in found if path in wanted}

    def scan(self) -> None:
        """Walk all of `extract/`, and enter in the ledgers what is new or has been replaced."""
        _ = self.layout
        backend = self.store.backend
        found: dict[Kind, dict[str, Entry]] = {"activity_log": {}, "snapshots": {}}
        for entry in backend.walk(ROOT):
            if not entry.key.startswith(f"{REFERENCE}/") and not _NOT_DELIVERED.search(entry.key):
                path = raw_paths.path_of(entry.key)
                found[raw_paths.parse(path).kind][path] = entry
        for kind, entries in found.items():
            ledger = Ledger(self.store, kind)
            self._enter(ledger, entries)
            if not ledger.view.exists:
                with suppress(Conflict):
                    ledger.dataset.commit(ledger.view)

    def _enter(self, ledger: Ledger, entries: dict[str, Entry]) -> None:
        slack = self.store.backend.clock_skew + 0.001

        def change(hour: RawHour, path: str) -> None:
            entry, known = entries[path], hour.files.get(path)
            if not known or known.size != entry.size or entry.modified > known.stored_at + slack:
                hour.files[path] = RawFile(entry.size, round(max(time.time(), entry.modified), 3))
                hour.missing.discard(path)

        ledger.update(entries, change)
