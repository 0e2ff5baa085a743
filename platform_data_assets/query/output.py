"""A query's result as aligned text, CSV or JSON, written a batch at a time."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa
from rich.cells import cell_len

from platform_data_assets.formats.safe_csv import defuse

Row = Sequence[Any]

MOST_TABLE_ROWS = 1000
_CSV_BATCH_ROWS = 2048
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def write_table(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> int | None:
    """Returns the number of rows, or None if there are more than it shows."""
    shown = list(islice(rows, MOST_TABLE_ROWS + 1))
    cut, shown = len(shown) > MOST_TABLE_ROWS, shown[:MOST_TABLE_ROWS]
    # A row's text is escaped, or it could move the cursor of the terminal.
    cells = [[_CONTROL.sub(lambda c: repr(c[0])[1:-1], _text(v)) for v in row] for row in [columns, *shown]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(_is_number(row[position]) for row in shown) for position in range(len(columns))]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (g + c if right else c + g for c, g, right in zip(row, gaps, numeric, strict=True))
        out.write("  ".join(padded).rstrip() + "\n")
    return None if cut else len(shown)


def write_csv(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading `'`. Numbers stay numbers."""
    writer, lines = csv.writer(_PlainLineEnds(out)), chain([columns], rows)
    while batch := list(islice(lines, _CSV_BATCH_ROWS)):
        writer.writerows(zip(*map(_cells, zip(*batch, strict=True)), strict=True))


def _cells(column: Row) -> list[str]:
    texts: list[str] = defuse(pa.array(map(_text, column), pa.string())).to_pylist()
    return texts


class _PlainLineEnds:
    """`csv` quotes a lone carriage return only while its own line end has one, so that is dropped here."""

    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, line: str) -> None:
        self._out.write(line.removesuffix("\r\n") + "\n")


def write_json(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    """One array, with an object a line."""
    keys = [_json(name) for name in _distinct(columns)]
    separator = "\n"
    out.write("[")
    for row in rows:
        pairs = ", ".join(f"{key}: {_json(value)}" for key, value in zip(keys, row, strict=True))
        out.write(f"{separator}{{{pairs}}}")
        separator = ",\n"
    out.write("]\n" if separator == "\n" else "\n]\n")


STREAMS: dict[str, Callable[[Sequence[str], Iterable[Row], TextIO], None]] = {
    "csv": write_csv,
    "json": write_json,
}


def _distinct(names: Sequence[str]) -> Iterator[str]:
    taken: set[str] = set()
    for name in names:
        candidate, number = name, 1
        while candidate in taken or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate)
        yield candidate


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool() | list() | tuple() | dict():
            return _json(value)
        case bytes():
            return value.hex()
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
    return str(value)


def _json(value: Any) -> str:
    match value:
        case float() if not math.isfinite(value):
            return "null"
        case None | str() | int() | float():
            return json.dumps(value, ensure_ascii=False)
        case Decimal():
            return _text(value)
        case list() | tuple():
            return f"[{', '.join(map(_json, value))}]"
        case dict():
            return "{" + ", ".join(f"{_json(_text(k))}: {_json(v)}" for k, v in value.items()) + "}"
    return _json(_text(value))
