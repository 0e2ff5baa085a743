"""Writes the log lines that could not become rows, each with its place and reason."""

from collections.abc import Sequence

import pyarrow as pa

from platform_data_assets.hours import hour_start
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.manifest import Part
from platform_data_assets.storage.schema import BIGINT, TEXT, TIMESTAMP, arrow_schema

SOURCE_FILE = "source_file"
REJECTS = {
    "deliveryHour": TIMESTAMP,
    SOURCE_FILE: TEXT,
    "line_number": BIGINT,
    "reason": TEXT,
    "raw_line": TEXT,
}


def reject_rows(hour: str, lines: Sequence[tuple[str, int, str, bytes]]) -> pa.Table:
    """Each of `lines` is a raw file's path, a line number, the reason and the line's bytes."""
    start = hour_start(hour)
    rows = [
        (start, path, line, reason, content.rstrip(b"\r\n").decode(errors="backslashreplace"))
        for path, line, reason, content in lines
    ]
    return pa.table(list(zip(*rows, strict=True)), arrow_schema(REJECTS))


def write_rejects(dataset: Dataset, hour: str, rows: pa.Table) -> Part:
    """The part counts once the hour that names it is committed."""
    return dataset.write_part(hour, rows, REJECTS, rejects=True)
