"""What a Hyper file holds after a load: all that publishing needs to know of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HOUR_COLUMN = "deliveryHour"
"""The start of a row's delivery hour, as a TIMESTAMP in UTC."""


@dataclass(frozen=True)
class LoadedTable:
    schema: str
    name: str
    columns: dict[str, str]
    """In the file's order, with the types of `storage.schema`."""
    rows: int
    version: str
    """Changes whenever a row or a column does."""
    hours: dict[str, str] | None = None
    """The version of each hour that has rows. None for a table that only changes as a whole."""


@dataclass(frozen=True)
class LoadedFile:
    source: Path | Callable[[], Path]
    """The file, or what fetches it: a file on S3 is downloaded only when it is needed."""
    load_name: str
    tables: tuple[LoadedTable, ...]
    has_keys: bool = False
    keys: str = ""
    """Changes whenever the declared relationships do."""

    @property
    def path(self) -> Path:
        """Open it read-only (`Hyper.attach`): any other use alters its bytes."""
        return self.source if isinstance(self.source, Path) else self.source()
