"""A small HTTP/1.1 server on loopback, with a thread for each connection.

`http.server` spends more CPU on a request than the client that a benchmark wants to measure, and cannot
easily misbehave on purpose.
"""

import json
import logging
import socket
import threading
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from io import BufferedReader
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from platform_data_assets.errors import ConfigError

HOST = "127.0.0.1"
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
logger = logging.getLogger(__name__)


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes

    @cached_property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)
    cut_at: int | None = None
    """Promise the whole body, send this many bytes of it, and hang up."""
    stall: float = 0
    """Seconds of silence before hanging up a reply that is cut or lost."""
    lost: bool = False
    """Hang up without a reply."""

    @classmethod
    def json(cls, value: Any, status: int = 200) -> Self:
        return cls(status, json.dumps(value).encode())

    def encode(self, with_body: bool = True) -> bytes:
        extra = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        head = (
            f"HTTP/1.1 {self.status} {_PHRASES.get(self.status, 'Unknown')}\r\n"
            f"Content-Type: {self.content_type}\r\nContent-Length: {len(self.body)}\r\n{extra}\r\n"
        )
        return head.encode("latin-1") + (self.body[: self.cut_at] if with_body else b"")


class LoopbackServer:
    """A context manager that serves at `url`. A subclass answers in `handle`, on many threads at once."""

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self.connections = 0
        """How many were ever accepted."""
        self._stopping = threading.Event()
        self._open: set[socket.socket] = set()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    # Without ABC, so that only the type checker refuses the bare class: programs may instantiate it.
    @abstractmethod
    def handle(self, request: Request) -> Response:
        raise NotImplementedError

    def pause(self, seconds: float) -> None:
        """Sleep, but not past the server's end."""
        self._stopping.wait(seconds)

    def __enter__(self) -> Self:
        try:
            self._listener = socket.create_server((HOST, self.port), backlog=1024)
        except OSError as error:
            raise ConfigError(f"Cannot listen on port {self.port}: {error}. Choose another port.") from None
        self.port = self._listener.getsockname()[1]
        self._stopping.clear()
        self._acceptor = threading.Thread(target=self._accept, name="sandbox", daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        # Closing a socket does not wake `accept` on every system; a last connection does.
        with suppress(OSError):
            socket.create_connection((HOST, self.port), timeout=5).close()
        self._acceptor.join()
        self._listener.close()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._stopping.is_set():
            with suppress(ConnectionError):
                connection, _ = self._listener.accept()
                self.connections += 1
                self._open.add(connection)
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        # A client that was killed leaves a broken socket or half a request.
        with connection, connection.makefile("rb") as stream, suppress(OSError, ValueError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := _read_request(connection, stream):
                response = self._answer(request)
                if not response.lost:
                    connection.sendall(response.encode(with_body=request.method != "HEAD"))
                if response.lost or response.cut_at is not None:
                    self.pause(response.stall)
                    break
                if request.headers.get("connection", "").lower() == "close":
                    break
        self._open.discard(connection)

    def _answer(self, request: Request) -> Response:
        try:
            return self.handle(request)
        except Exception as error:
            logger.exception("The sandbox failed on %s %s", request.method, request.path)
            return Response.json({"message": f"The sandbox failed: {error!r}", "errorCode": "500000"}, 500)


def _read_request(connection: socket.socket, stream: BufferedReader) -> Request | None:
    first = stream.readline()
    if not first:
        return None
    method, target, _ = first.decode("latin-1").split(" ")
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    if headers.get("expect", "").lower() == "100-continue":
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    if headers.get("transfer-encoding", "").lower() == "chunked":
        return Request(method, target, headers, _read_chunks(stream))
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    return Request(method, target, headers, body) if len(body) == length else None


def _read_chunks(stream: BufferedReader) -> bytes:
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    stream.readline()
    return b"".join(chunks)
