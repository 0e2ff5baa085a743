"""Turns whatever ended a command into one message and an exit status."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import click

from platform_data_assets.errors import PlatformDataError

INTERRUPTED = 130
_NO_SPACE = os.strerror(errno.ENOSPC), "not enough space on the disk", "Disk quota exceeded"


def expected(error: BaseException) -> tuple[str, int] | None:
    """The message and the exit status, unless the error is a bug."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    # DuckDB swallows a Ctrl-C that comes during a query, and raises this in its place.
    if any(isinstance(cause, KeyboardInterrupt) or str(cause) == "Query interrupted" for cause in causes):
        return "Interrupted. Nothing is lost: the next run goes on from here.", INTERRUPTED
    if isinstance(error, PlatformDataError):
        return f"Error: {error}", error.exit_status
    # DuckDB, Arrow and Hyper each wrap a full disk in an error of their own.
    if any(words in str(cause) for cause in causes for words in _NO_SPACE):
        return f"Error: The disk is full: free some space and run again. ({_first_line(error)})", 1
    if isinstance(error, OSError) and error.filename:
        return f"Error: Cannot use {error.filename}: {error.strerror}.", 1
    if isinstance(error, MemoryError):
        return "Error: The machine ran out of memory. Close other programs and run again.", 1
    return None


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
        raise
    except (Exception, KeyboardInterrupt) as error:
        from platform_data_assets.config.secrets import redact

        message, status = expected(error) or (f"{traceback.format_exc()}This is a bug in platform-data.", 1)
        click.echo(redact(message), err=True)
        sys.exit(status)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
