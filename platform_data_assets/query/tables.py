"""The kinds of table that a query can name. None is opened before `select`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from platform_data_assets.query.hyper_file import HyperFile
from platform_data_assets.query.needs import Needs
from platform_data_assets.storage import sql
from platform_data_assets.storage.schema import BIGINT, TEXT, TIMESTAMP, union
from platform_data_assets.storage.view import DatasetView

_REJECT_COLUMNS = {
    "deliveryHour": TIMESTAMP,
    "source_file": TEXT,
    "line_number": BIGINT,
    "reason": TEXT,
    "raw_line": TEXT,
}
"""For a dataset that has no rejects, and so no columns for them."""


@dataclass(frozen=True)
class DatasetTable:
    view: DatasetView

    @property
    def rows(self) -> int:
        return self.view.rows

    @property
    def source(self) -> str:
        return self.view.paths.folder

    def select(self, needs: Needs) -> str:
        # Sizes only: a checksum would read every byte for a query of one column.
        return sql.select(self.view, [] if needs.rows == 0 else None, verify=False)


@dataclass(frozen=True)
class RejectsTable:
    views: Mapping[str, DatasetView]
    """By table name."""
    source: str
    together: bool = False

    @property
    def rows(self) -> int:
        return sum(view.rejected for view in self.views.values())

    def select(self, needs: Needs) -> str:
        selects = []
        for name, view in self.views.items():
            if parts := view.parts(rejects=True):
                rows = sql.select(view, parts, union(part.schema for part in parts), verify=False)
                selects.append(f"SELECT {f'{sql.literal(name)} AS dataset, ' * self.together}* FROM ({rows})")
        columns = {**({"dataset": TEXT} if self.together else {}), **_REJECT_COLUMNS}
        nulls = ", ".join(f"NULL::{sql.sql_type(kind)} AS {name}" for name, kind in columns.items())
        return " UNION ALL BY NAME ".join(selects) or f"SELECT {nulls} WHERE false"


@dataclass(frozen=True)
class HyperTable:
    file: HyperFile
    schema: str
    name: str
    columns: Collection[str]
    rows: int | None = None

    @property
    def source(self) -> str:
        return self.file.place.id

    def select(self, needs: Needs) -> str:
        return self.file.select(self.schema, self.name, self.columns, needs)


Table = DatasetTable | RejectsTable | HyperTable
