"""Keeps the threads of one run from needing much memory at the same moment."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

_TURN = threading.RLock()


def hand_back() -> None:
    """Arrow keeps the memory that it has freed, where neither DuckDB nor hyperd can use it."""
    pa.default_memory_pool().release_unused()


@contextmanager
def room(*, is_large: bool) -> Iterator[None]:
    """Large work takes turns, and hands back what it has freed. Small work goes on beside it."""
    if not is_large:
        yield
        return
    with _TURN:
        yield
        hand_back()
