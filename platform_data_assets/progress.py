"""Progress bars. Stages always report; only a command on a terminal shows anything."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_displays: list["Progress"] = []


@contextmanager
def showing(display: "Progress") -> Iterator[None]:
    _displays.append(display)
    try:
        with display:
            yield
    finally:
        _displays.remove(display)


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar, from any thread."""
    if not _displays:
        yield lambda steps: None
        return
    display = _displays[-1]
    task = display.add_task(description, total=total)
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        display.remove_task(task)
