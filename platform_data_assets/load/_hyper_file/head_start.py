"""Opens a copy of a Hyper file during the transform stage, and writes its tables while the models run.

hyperd imports on one thread, so the two share a machine well. Nothing depends on this work. The draft stays
in the scratch folder until the load goes on from it, and after any trouble the load starts afresh.
"""

import logging
import threading
from contextlib import suppress
from functools import partial

from platform_data_assets.config._loader.mapping import LoaderMapping
from platform_data_assets.config._project.paths import find_mappings_dir
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.load._hyper_file.open_draft import Begun
from platform_data_assets.load._hyper_file.run import HyperLoad
from platform_data_assets.load._sources.find import SourceFinder
from platform_data_assets.load._tables.task import TableTask, UnannouncedReport
from platform_data_assets.load.state import lock_of
from platform_data_assets.storage.places import Place
from platform_data_assets.storage.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_INTERRUPTS = 0.1


class HeadStart:
    """Starts when it is made. Call `close` before the store's session ends."""

    def __init__(
        self, store: Store, mapping: LoaderMapping, settings: Settings, *, transformed: bool = True
    ) -> None:
        """Unless the tables are `transformed`, it writes none until `write_tables`."""
        self._mapping, self._store, self._settings = mapping, store, settings
        self._load: HyperLoad | None = None
        self._begun: Begun | None = None
        self._given = self._closing = False
        self._transformed = threading.Event()
        if transformed:
            self.write_tables()
        # After a `join` that Ctrl-C broke off, a thread would pass for ended.
        self._ended = threading.Event()
        threading.Thread(target=self._try, name="head start", daemon=True).start()

    def write_tables(self) -> None:
        self._transformed.set()

    def finish(self, mapping: LoaderMapping) -> Begun | None:
        """The draft, once, for its own mapping. Any load waits, so that one hyperd works at a time."""
        self.write_tables()
        self._ended.wait()
        if mapping is not self._mapping or self._given:
            return None
        self._given = True
        return self._begun

    def close(self) -> None:
        """End its hyperd, in the middle of a statement if need be."""
        self._closing = True
        self._transformed.set()
        while not self._ended.is_set():
            if self._load:
                self._load.interrupt()
            self._ended.wait(_SECONDS_BETWEEN_INTERRUPTS)
        if self._load:
            self._load.discard()

    def _try(self) -> None:
        try:
            self._begin()
        except Exception:
            # The load waits for a lock that was taken, and meets and reports any other failure.
            log.debug("%s gets no head start.", self._mapping.load_name, exc_info=True)
        finally:
            try:
                if self._load and not self._begun:
                    self._load.discard()
            finally:
                self._ended.set()

    def _begin(self) -> None:
        store, mapping, target = self._store, self._mapping, self._mapping.target
        if not (target.capabilities.replaces_file and target.file) or self._settings.mode == "bulk":
            return
        jobs = [
            TableTask.of(store, mapping, table, self._settings, UnannouncedReport)
            for table in mapping.tables
            if not table.source_file_path
        ]
        place = Place.find(target.file, store.backend)
        lock = partial(store.backend.lock, lock_of(place.id), timeout=0)
        if not self._transformed.is_set():
            with suppress(PlatformDataError), lock():
                self._load = HyperLoad(store, mapping, place, jobs)
                self._load.open_copy()
            self._transformed.wait()
        if not self._closing:
            sources = SourceFinder(store, mapping, find_mappings_dir(self._settings.mappings_dir))
            with lock():
                self._load = self._load or HyperLoad(store, mapping, place, jobs)
                self._begun = self._load.begin(sources)
