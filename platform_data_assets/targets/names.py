"""Names and text in SQL."""

from typing import NamedTuple


def quote(*names: str | None) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names if name)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def hour_literal(hour: str) -> str:
    return f"TIMESTAMP {literal(hour.replace('T', ' ') + ':00:00')}"


class TableName(NamedTuple):
    schema: str | None
    """None is the database's default schema."""
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name
