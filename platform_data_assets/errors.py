"""Expected errors. Each is shown as one message that names the cause and the cure, with no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class PlatformDataError(Exception):
    """A failure that trying again will not mend."""

    exit_status = 1


class ConfigError(PlatformDataError):
    """A wrong flag, setting or mapping."""

    exit_status = 2


class TransientError(PlatformDataError):
    """A failure that may pass by itself."""


class StorageError(PlatformDataError):
    """The store cannot be read or written."""


def choices(given: object, valid: Iterable[str]) -> str:
    """The end of a message about a wrong name: its nearest spelling, and every valid one."""
    by_lower_case = {name.lower(): name for name in valid}
    near = get_close_matches(str(given).lower(), by_lower_case, n=1)
    hint = f"Did you mean '{by_lower_case[near[0]]}'? " if near else ""
    return f"{hint}Valid: {', '.join(by_lower_case.values()) or 'none'}."


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a message, cut short."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
