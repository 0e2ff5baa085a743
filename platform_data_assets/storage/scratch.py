"""Temporary files. Each folder is held by a lock, so the next run can tell that a crash left it."""

import itertools
import os
import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from getpass import getuser
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout


def hold(marker: Path) -> FileLock:
    """Create and lock a marker file. Its lock ends with this process."""
    marker.parent.mkdir(parents=True, exist_ok=True)
    while True:
        lock = FileLock(marker, thread_local=False)
        lock.acquire()
        # Another process may have swept the marker between its creation and its lock.
        if marker.exists():
            return lock
        lock.release()


def let_go(lock: FileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def sweep_marker(marker: Path) -> bool:
    """Remove the marker if its process is gone, and say whether it was."""
    try:
        with FileLock(marker, timeout=0), suppress(OSError):
            marker.unlink()
    except (Timeout, OSError):
        return False
    return True


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    let_go(lock)


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._guard = threading.Lock()
        self._numbers = itertools.count()
        self._held: tuple[Path, weakref.finalize[[Path, FileLock], Scratch]] | None = None

    def file(self, suffix: str = "") -> Path:
        """A path that nothing else uses. Whatever is left there goes when the session ends."""
        return Path(self.name(suffix))

    def name(self, suffix: str = "") -> str:
        """The same as text, which is far quicker to make."""
        return f"{self._folder()}{os.sep}{next(self._numbers)}{suffix}"

    def anonymous(self) -> IO[bytes]:
        """A file that is gone once closed."""
        return tempfile.TemporaryFile(dir=self._folder())

    @contextmanager
    def folder(self) -> Iterator[Path]:
        path = self.file()
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def clear(self) -> None:
        """Remove our own files, and those of every process that has died."""
        with self._guard:
            if self._held:
                self._held[1]()
                self._held = None
        for marker in self.root.glob("*.lock"):
            sweep_marker(marker)
        for folder in self.root.glob("*.tmp"):
            if not folder.with_suffix(".lock").exists():
                shutil.rmtree(folder, ignore_errors=True)

    def _folder(self) -> Path:
        with self._guard:
            if self._held is None:
                folder = self.root / f"{uuid.uuid4().hex[:12]}.tmp"
                cleanup = weakref.finalize(self, _remove, folder, hold(folder.with_suffix(".lock")))
                folder.mkdir(mode=0o700)
                self._held = folder, cleanup
            return self._held[0]


def temporary_scratch() -> Scratch:
    """In the system's temporary folder, for work that cannot use the store's own disk."""
    return Scratch(Path(tempfile.gettempdir()) / f"platform-data-{_user()}")


def _user() -> str:
    try:
        return getuser()
    except (KeyError, OSError, ImportError):
        # A container's user often has a number and no name.
        return str(os.getuid()) if hasattr(os, "getuid") else "user"
