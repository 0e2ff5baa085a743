"""What the models' modules and classes have lost."""

from collections.abc import Sequence

import pyarrow as pa

from platform_data_assets.models._tables.table import ModelTable
from platform_data_assets.models.tableau._log_fields import COLUMNS, log_queries
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage.schema import arrow_schema, normalise
from platform_data_assets.storage.sql import connect


def discard(self: ModelTable) -> None:
    """Delete the files of changes that will never be committed."""
    self.dataset.collect_garbage()


def read_hours(view: DatasetView, hours: Sequence[str]) -> list[pa.Table]:
    """One table for each mix of types."""
    with connect(view.backend) as connection:
        tables = [connection.sql(query).to_arrow_table() for query in log_queries(view, hours)]
    return [normalise(table).rename_columns(list(COLUMNS)) for table in tables if table.num_rows]


def no_events() -> pa.Table:
    return arrow_schema(COLUMNS).empty_table()
