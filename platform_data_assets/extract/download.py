"""Streams one signed address into the store.

This is the hot path, so it calls httpcore, the engine inside httpx, with one connection a thread. httpx's own
client takes nearly three times the CPU for a small file.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from urllib.parse import quote, urljoin

import httpcore
import httpx

from platform_data_assets.extract import network
from platform_data_assets.extract.etags import Etags
from platform_data_assets.extract.failures import Patience, Unavailable, connection_failure, retry_after
from platform_data_assets.extract.integrity import damage, md5_of
from platform_data_assets.storage.backend import Backend
from platform_data_assets.storage.local import disk_error
from platform_data_assets.storage.raw_paths import Kind

_URL = re.compile(r"(https?://[^/?#]+)([^#]*)", re.IGNORECASE)
_NOT_ON_THE_WIRE = re.compile(r"[^!-~]+")
_LARGEST_IN_MEMORY = 1 << 20
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 3
_NETWORK_ERRORS = (
    httpcore.TimeoutException,
    httpcore.NetworkError,
    httpcore.RemoteProtocolError,
    httpcore.ProxyError,
)


class _Connection:
    """A kept-alive connection to one host. It sends no session header."""

    def __init__(self, origin: str, timeout: float) -> None:
        url = httpx.URL(origin)
        self._scheme, self._host, self._port = url.raw_scheme, url.raw_host, url.port
        self._headers = [
            (b"host", url.netloc),
            (b"user-agent", network.USER_AGENT.encode()),
            (b"accept-encoding", b"identity"),
        ]
        self._extensions = {"timeout": dict.fromkeys(("connect", "read", "write"), timeout)}
        proxy = network.proxy_for(url)
        self.pool = httpcore.ConnectionPool(
            ssl_context=network.tls_context(url),
            proxy=httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth) if proxy else None,
        )

    def get(self, target: str) -> httpcore.Response:
        target = _NOT_ON_THE_WIRE.sub(lambda found: quote(found[0], errors="replace"), target or "/")
        url = httpcore.URL(scheme=self._scheme, host=self._host, port=self._port, target=target.encode())
        request = httpcore.Request(b"GET", url, headers=self._headers, extensions=self._extensions)
        return self.pool.handle_request(request)


class Downloader:
    def __init__(self, backend: Backend, patience: Patience, timeout: float) -> None:
        self._backend, self._patience, self._timeout = backend, patience, timeout
        self._connections: dict[tuple[int, str], _Connection] = {}
        self._etags = Etags()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].pool.close()

    def download(self, kind: Kind, url: str, key: str) -> int | Unavailable:
        """The size of the stored file, or why there is none. A store that cannot be written raises."""
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                with closing(self._get(url)) as reply:
                    headers = {name.lower(): value for name, value in reply.headers}
                    if reply.status == 200:
                        return self._store(kind, key, reply.iter_stream(), self._etags.promised(headers))
                    if reply.status not in _REDIRECTS or b"location" not in headers:
                        # An address that has expired gives 400 or 403, and is signed again.
                        retry = True if reply.status in (400, 401, 403) else None
                        wait = retry_after(headers.get(b"retry-after", b"").decode("latin-1"))
                        return Unavailable(f"HTTP {reply.status}", reply.status, retry=retry, wait=wait)
                    url = urljoin(url, headers[b"location"].decode("latin-1"))
        except _NETWORK_ERRORS as error:
            return connection_failure(error)
        except (httpx.InvalidURL, httpcore.LocalProtocolError):
            return Unavailable("its download address is not a web address", retry=False)
        return Unavailable("too many redirects", retry=False)

    def _get(self, url: str) -> httpcore.Response:
        if not (found := _URL.match(url)):
            raise httpx.InvalidURL("not HTTP")
        slot = threading.get_ident(), found[1]
        if slot not in self._connections:
            self._connections[slot] = _Connection(found[1], self._timeout)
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
        if fault := self._fault(kind, content, md5):
            return Unavailable(fault)
        self._backend.write(key, content, durable=False)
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
