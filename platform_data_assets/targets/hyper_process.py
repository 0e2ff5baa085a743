"""Starts hyperd: no telemetry, no log file, UTC, and files in format 2."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    # pantab and tableauhyperapi ship the same library, and on Windows pantab's has to load first.
    import pantab  # noqa: F401

from tableauhyperapi import Connection, CreateMode, Date, HyperException, HyperProcess, Telemetry, Timestamp

from platform_data_assets.targets.errors import TargetError, TargetRefused
from platform_data_assets.targets.names import quote

__all__ = ["Date", "Hyper", "HyperException", "Timestamp", "explained", "start_hyper"]

_PARAMETERS = {"log_config": "", "default_database_version": "2"}


class Hyper:
    """A running hyperd. Its changes to a file are durable only once their connection has closed."""

    def __init__(self, process: Any) -> None:
        self.process = process

    @contextmanager
    def connect(self, path: Path | None = None, *, create: bool = False) -> Iterator[Any]:
        """A `tableauhyperapi.Connection`, which may write to `path`. With `create` it starts empty."""
        mode = CreateMode.CREATE_AND_REPLACE if create else CreateMode.NONE
        with Connection(self.process.endpoint, path, mode, {"time_zone": "UTC"}) as connection:
            yield connection

    @staticmethod
    def attach(connection: Any, path: Path, alias: str, *, writable: bool = False) -> None:
        """Open a file as `alias`. Unless it is `writable`, its bytes stay as they are."""
        access = "" if writable else " WITH (access_mode = 'readonly')"
        connection.execute_command(f"ATTACH DATABASE {quote(str(path))} AS {quote(alias)}{access}")


def explain(error: Any) -> TargetError:
    """A HyperException as one line."""
    causes = []
    cause = error
    while isinstance(cause, HyperException):
        causes.append((cause.main_message or "").strip().partition("\n")[0].rstrip(".: "))
        cause = cause.__cause__
    text = ": ".join(dict.fromkeys(filter(None, causes)))
    if any(sign in text.lower() for sign in ("no space", "not enough space", "growing the database file")):
        return TargetError(f"Hyper: {text}. The disk is full: free some space and run again.")
    return TargetRefused(f"Hyper: {text}.")


@contextmanager
def explained() -> Iterator[None]:
    """Any HyperException inside the block comes out as a TargetError."""
    try:
        yield
    except HyperException as error:
        raise explain(error) from None


def _start(parameters: dict[str, str]) -> Any:
    try:
        return HyperProcess(Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters=parameters)
    except HyperException as error:
        # Not `Refused`, which would be held against the file.
        raise TargetError(str(explain(error))) from None


@contextmanager
def start_hyper(parameters: Mapping[str, str] | None = None) -> Iterator[Hyper]:
    """Its block is `explained`."""
    try:
        process = _start({**_PARAMETERS, **(parameters or {})})
    except TargetError:
        # The caller's parameters only tune, and another release of Hyper may not know them.
        process = _start(_PARAMETERS)
    with explained(), process:
        yield Hyper(process)
