"""The store: one tenant's raw files, datasets and state, on one backend."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from platform_data_assets.config._settings.storage import StorageConfig
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import PlatformDataError, StorageError
from platform_data_assets.storage._backends.local import LocalBackend
from platform_data_assets.storage._backends.protocol import Backend
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.paths import INDEX, DatasetPaths
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage._documents.document import Document
from platform_data_assets.storage._erasure.files import Eraser
from platform_data_assets.storage._erasure.register import Register

log = logging.getLogger(__name__)

DATASET_ROOTS = ("transform", "ingest", "models", "legacy")
_TENANT = "state/tenant"


def open_backend(config: StorageConfig, storage_path: Path) -> Backend:
    if config.backend == "s3" and config.s3:
        # Imported here because the AWS libraries take a second to load.
        from platform_data_assets.storage._backends.s3 import S3Backend

        return S3Backend(config.s3, config.credentials)
    path = config.local.path or config.path
    if path and config.file_path:
        path = config.file_path.parent / path.expanduser()
    return LocalBackend(path or storage_path)


def _collect_garbage(handles: list[Dataset]) -> None:
    for dataset in handles:
        dataset.collect_garbage()


class Store:
    """Opening a store touches neither the disk nor the network."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._guard = threading.RLock()
        self._depth = 0
        self._announcement = ExitStack()
        self._written: set[Dataset] = set()

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(open_backend(settings.storage, settings.storage_path))

    @classmethod
    def local(cls, path: Path) -> Self:
        return cls(LocalBackend(path))

    @contextmanager
    def session(self) -> Iterator[Self]:
        """Wrap all work on the store. Parts stay readable inside; the outermost exit tidies up."""
        with self._guard:
            if self._depth == 0:
                self._announcement.enter_context(self.backend.reading())
            self._depth += 1
        try:
            yield self
        finally:
            with self._guard:
                self._depth -= 1
                if self._depth == 0:
                    self._announcement.close()
                    self._tidy()

    def _tidy(self) -> None:
        handles: dict[str, list[Dataset]] = {}
        for dataset in list(self._written):
            handles.setdefault(dataset.folder, []).append(dataset)
        try:
            # Those of one dataset take turns, as each changes its index.
            self.backend.map(_collect_garbage, handles.values())
        except PlatformDataError as error:
            log.warning("Superseded files stay until a later run: %s", error)
        self._written.clear()
        self.backend.scratch.clear()

    def dataset(self, folder: str, table: str | None = None, *, by_hour: bool = False) -> Dataset:
        """The dataset in `folder`. Its writer passes `table`, `<schema>.<table>`, to list it for queries."""
        return Dataset(self.backend, DatasetPaths(folder, by_hour), table, self._written.add)

    def datasets(self, *roots: str) -> list[Dataset]:
        """Every dataset at or below these folders; by default, all that hold rows."""
        found: list[Dataset] = []
        level = list(roots or DATASET_ROOTS)
        while level:
            listings = zip(level, self.backend.map(self.backend.children, level), strict=True)
            level = []
            for folder, (folders, files) in listings:
                if INDEX in files or "_manifests" in folders:
                    found.append(self.dataset(folder))
                else:
                    level.extend(f"{folder}/{name}" for name in folders)
        return sorted(found, key=lambda dataset: dataset.folder)

    def catalogue(self) -> dict[str, DatasetView]:
        """The datasets that have a table name, by that name."""
        views = self.backend.map(Dataset.read, self.datasets())
        return {view.index.table: view for view in views if view.index.table}

    def document(self, key: str) -> Document:
        return Document(self.backend, key)

    def eraser(self) -> Eraser:
        """For whatever comes in from outside. Get it once, inside a session: no erasure overtakes that."""
        return Register(self.backend).eraser()

    def exists(self) -> bool:
        return any(self.backend.children(""))

    def tenant(self) -> str | None:
        names = self.backend.children(_TENANT)[1]
        return unquote(names[0]) if names else None

    def claim(self, tenant_id: str) -> None:
        """Record whose store this is, or refuse another tenant."""
        if self.tenant() is None:
            with self.backend.lock("the tenant id"):
                # The id is the file's name, so no damage to a file's content can lose it.
                if self.tenant() is None:
                    self.backend.write(f"{_TENANT}/{quote(tenant_id, safe='')}", b"")
        if (owner := self.tenant()) != tenant_id:
            raise StorageError(
                f"The store {self.backend.location} belongs to tenant {owner}, but this token signs in to "
                f"tenant {tenant_id}. Give each tenant its own storage path or S3 prefix."
            )
