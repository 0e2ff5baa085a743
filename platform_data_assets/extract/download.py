"""Streams one signed address into the store."""

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from urllib.parse import urljoin

import httpx

from platform_data_assets.extract.connection import Broken, Connection, Reply, connect
from platform_data_assets.extract.etags import Etags
from platform_data_assets.extract.failures import Patience, Unavailable, connection_failure, retry_after
from platform_data_assets.extract.integrity import damage, md5_of
from platform_data_assets.storage.backend import Backend
from platform_data_assets.storage.local import disk_error
from platform_data_assets.storage.raw_paths import Kind

_URL = re.compile(r"(https?://[^/?#]+)([^#]*)", re.IGNORECASE)
_LARGEST_IN_MEMORY = 1 << 20
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 3
_LONGEST_WAIT_FOR_A_TURN = 0.05


def _redirected(url: str, location: bytes) -> str:
    try:
        return urljoin(url, location.decode("latin-1"))
    except ValueError:
        raise httpx.InvalidURL("not an address") from None


class Downloader:
    def __init__(self, backend: Backend, patience: Patience, timeout: float) -> None:
        self._backend, self._patience, self._timeout = backend, patience, timeout
        self._connections: dict[tuple[int, str], Connection] = {}
        self._etags = Etags()
        self._turn = threading.Lock()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def download(self, kind: Kind, url: str, key: str) -> int | Unavailable:
        """The size of the stored file, or why there is none. A store that cannot be written raises."""
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                with self._get(url) as reply:
                    headers = reply.headers
                    if reply.status == 200:
                        return self._store(kind, key, reply.body, self._etags.promised(headers))
                    if reply.status not in _REDIRECTS or b"location" not in headers:
                        # An address that has expired gives 400 or 403, and is signed again.
                        retry = True if reply.status in (400, 401, 403) else None
                        wait = retry_after(headers.get(b"retry-after", b"").decode("latin-1"))
                        return Unavailable(f"HTTP {reply.status}", reply.status, retry=retry, wait=wait)
                    url = _redirected(url, headers[b"location"])
        except Broken as failure:
            return connection_failure(failure.__cause__ or failure)
        except httpx.InvalidURL:
            return Unavailable("its download address is not a web address", retry=False)
        return Unavailable("too many redirects", retry=False)

    def _get(self, url: str) -> AbstractContextManager[Reply]:
        if not (found := _URL.match(url)):
            raise httpx.InvalidURL("not HTTP")
        slot = threading.get_ident(), found[1]
        if slot not in self._connections:
            self._connections[slot] = connect(found[1], self._timeout)
        return self._connections[slot].get(found[2])

    def _store(self, kind: Kind, key: str, chunks: Iterator[bytes], md5: str | None) -> int | Unavailable:
        head: list[bytes] = []
        size = 0
        for chunk in chunks:
            head.append(chunk)
            size += len(chunk)
            if size > _LARGEST_IN_MEMORY:
                return self._store_large(kind, key, chain(head, chunks), md5)
        content = b"".join(head)
        # Threads that write side by side hand the interpreter to and fro at each call to the system,
        # which costs more than a local disk does. They take turns, unless the disk is slow.
        has_turn = not self._backend.remote and self._turn.acquire(timeout=_LONGEST_WAIT_FOR_A_TURN)
        try:
            if fault := self._fault(kind, content, md5):
                return Unavailable(fault)
            self._backend.write(key, content, durable=False)
        finally:
            if has_turn:
                self._turn.release()
        return size

    def _store_large(
        self, kind: Kind, key: str, chunks: Iterator[bytes], md5: str | None
    ) -> int | Unavailable:
        try:
            path = self._backend.scratch.file()
            try:
                with path.open("wb") as file:
                    for chunk in chunks:
                        self._patience.sleep(0)
                        file.write(chunk)
                    size = file.tell()
                if fault := self._fault(kind, path, md5):
                    return Unavailable(fault)
                self._backend.put_file(key, path, durable=False)
                return size
            finally:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise disk_error(error, self._backend.scratch.root) from None

    def _fault(self, kind: Kind, file: bytes | Path, md5: str | None) -> str | None:
        if fault := damage(kind, file):
            return fault
        if md5 and not self._etags.accept(md5, md5_of(file)):
            return "the content does not match its checksum"
        return None
