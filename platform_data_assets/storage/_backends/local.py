"""The store on a local disk."""

import errno
import filecmp
import hashlib
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from platform_data_assets.errors import StorageError
from platform_data_assets.storage._backends.protocol import (
    LOCK_TIMEOUT,
    Backend,
    Busy,
    Conflict,
    Entry,
    NotFound,
    check_key,
)
from platform_data_assets.storage.scratch import Scratch, hold, let_go, sweep_marker

_WINDOWS_PATH_LIMIT = 240
# Windows does not replace a file that another run or thread is reading.
_WAITS_FOR_A_READER = 20 if os.name == "nt" else 0
_CURES = {
    errno.ENOSPC: "The disk is full: free some space and run again.",
    errno.EDQUOT: "The disk quota is used up: free some space and run again.",
    errno.EACCES: "Check the permissions, and that no other program holds the file open.",
    errno.EROFS: "Choose a storage path that can be written.",
}


def disk_error(error: OSError, path: object) -> StorageError:
    cure = _CURES.get(error.errno or 0, "")
    return StorageError(f"Cannot use {path}: {error.strerror or error}. {cure}".strip())


@contextmanager
def disk_errors(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_error(error, path) from None


def long_path(path: str) -> str:
    """The spelling of an absolute path that lifts Windows' limit on its length."""
    if os.name != "nt" or len(path) < _WINDOWS_PATH_LIMIT or path.startswith("\\\\?"):
        return path
    path = path.replace("/", "\\")
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path


class LocalBackend(Backend):
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.location = str(self.root)
        # On the store's own disk, so that a rename moves a finished file in.
        self.scratch = Scratch(self.root / "state" / "scratch")
        self._sessions = self.root / "state" / "sessions"

    def _path(self, key: str) -> str:
        return long_path(f"{self.location}/{check_key(key)}") if key else self.location

    def open(self, key: str, buffering: int = -1) -> BinaryIO:
        path = self._path(key)
        try:
            return open(path, "rb", buffering)
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(f"{path} does not exist.") from None
        except OSError as error:
            raise disk_error(error, path) from None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        with disk_errors(path := self._path(key)):
            temporary = self.scratch.name()
            with open(temporary, "wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _move(temporary, path)

    def put_file(self, key: str, source: Path, *, durable: bool = True) -> None:
        with disk_errors(path := self._path(key)):
            if durable:
                with source.open("r+b") as file:
                    os.fsync(file.fileno())
            _move(source, path)

    def share(self, key: str, twin: str) -> None:
        # Some file systems have no hard links, and all limit their number.
        with suppress(OSError):
            if filecmp.cmp(path := self._path(key), other := self._path(twin), shallow=False):
                os.link(other, link := self.scratch.name())
                _move(link, path)

    def local_file(self, key: str) -> Path:
        if not os.path.isfile(path := self._path(key)):
            raise NotFound(f"{path} does not exist.")
        return Path(path)

    def stat(self, key: str) -> Entry | None:
        try:
            found = os.stat(self._path(key))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise disk_error(error, self._path(key)) from None
        return Entry(key, found.st_size, found.st_mtime)

    @staticmethod
    def _scan(path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(long_path(path)) as entries:
                return list(entries)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise disk_error(error, path) from None

    def walk(self, folder: str) -> Iterator[Entry]:
        prefixes = [f"{check_key(folder)}/" if folder else ""]
        while prefixes:
            prefix = prefixes.pop()
            for entry in self._scan(f"{self.location}/{prefix}"):
                if entry.is_dir():
                    prefixes.append(f"{prefix}{entry.name}/")
                    continue
                try:
                    found = entry.stat()
                except FileNotFoundError:
                    continue
                yield Entry(prefix + entry.name, found.st_size, found.st_mtime)

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        entries = self._scan(self._path(folder))
        return sorted(e.name for e in entries if e.is_dir()), sorted(e.name for e in entries if e.is_file())

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with disk_errors(self._path(key)):
                Path(self._path(key)).unlink(missing_ok=True)
            with suppress(OSError):
                while (key := key.rpartition("/")[0]).count("/"):
                    os.rmdir(self._path(key))

    def read_versioned(self, key: str) -> tuple[bytes, str] | None:
        try:
            content = self.read(key)
        except NotFound:
            return None
        return content, _digest(content)

    def write_if(self, key: str, content: bytes, version: str | None) -> str:
        with self.lock(f"swap {key}"):
            current = self.read_versioned(key)
            if (current and current[1]) != version:
                raise Conflict(f"Another run changed {self._path(key)}.")
            self.write(key, content)
        return _digest(content)

    @contextmanager
    def lock(self, name: str, timeout: float = LOCK_TIMEOUT) -> Iterator[Callable[[], None]]:
        path = self.root / "state" / "locks" / _digest(name.encode())
        lock = FileLock(path, thread_local=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=timeout, poll_interval=0.01)
        except Timeout:
            raise Busy(f"Another run has held the lock on {name} for {timeout:g} s. Try later.") from None
        except OSError as error:
            raise disk_error(error, self.root) from None
        try:
            yield lambda: None
        finally:
            lock.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Someone who may only read the store can still query it.
            with suppress(OSError):
                stack.callback(let_go, hold(self._sessions / f"{time.time():.6f}_{uuid.uuid4().hex[:8]}"))
            yield

    def oldest_session(self) -> float | None:
        live = [marker for marker in self._sessions.glob("[0-9]*_*") if not sweep_marker(marker)]
        return min((float(marker.name.partition("_")[0]) for marker in live), default=None)


def _move(source: str | Path, path: str) -> None:
    # More than twice, because `delete` may remove the new folder while it is still empty.
    for tries_left in (2, 1, 0):
        try:
            _replace(source, path)
            return
        except FileNotFoundError:
            if not tries_left:
                raise
        try:
            os.mkdir(folder := os.path.dirname(path))
        except (FileNotFoundError, FileExistsError):
            os.makedirs(folder, exist_ok=True)


def _replace(source: str | Path, path: str) -> None:
    for _ in range(_WAITS_FOR_A_READER):
        with suppress(PermissionError):
            return os.replace(source, path)
        time.sleep(0.05)
    return os.replace(source, path)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
