"""Tables and hours in a target's SQL."""

from typing import NamedTuple

from platform_data_assets.storage.quoting import identifier, literal

__all__ = ["TableName", "hour_literal", "literal", "quote"]


def quote(*names: str | None) -> str:
    return identifier(*filter(None, names))


def hour_literal(hour: str) -> str:
    return f"TIMESTAMP {literal(hour.replace('T', ' ') + ':00:00')}"


class TableName(NamedTuple):
    schema: str | None
    """None is the database's default schema."""
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name
