"""CSV for people: text that a spreadsheet would run as a formula gets a leading `'`."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def defuse(text: pa.ChunkedArray) -> pa.ChunkedArray:
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def write_csv(path: Path, tables: Iterable[pa.Table]) -> None:
    """Write tables that have the same columns, in the shared types, as UTF-8. Times are ISO 8601 in UTC."""
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            names = defuse(pa.array(table.column_names, pa.string())).to_pylist()
            cells = pa.table([_cells(column) for column in table.columns], names=names)
            pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=number == 0))


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):
        return pc.strftime(column.cast(pa.timestamp("us")), "%Y-%m-%dT%H:%M:%SZ")
    if pa.types.is_binary(column.type):
        return pa.array([None if value is None else value.hex() for value in column.to_pylist()], pa.string())
    return defuse(column) if pa.types.is_string(column.type) else column
