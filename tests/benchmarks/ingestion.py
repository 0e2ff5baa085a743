"""A 5-million-row, 10-column CSV with five rules into the store, beside a bare DuckDB copy and dlt."""

import os
import sys
from pathlib import Path

import duckdb

from platform_data_assets.storage.sql import literal
from platform_data_assets.storage.store import Store
from tests.benchmarks.measure import Figure, expect, measure, platform_data

ROWS = 5_000_000
DLT_PYTHON = "PLATFORM_DATA_BENCH_DLT_PYTHON"
"""Names a Python that has dlt[parquet,filesystem], which is no dependency of this project."""
EVERY = 10_000
"""Of so many rows, one repeats the key of the row before it, and four break another rule each."""

JOB = """
source:
  endpoint: inbox
  properties: {source_file_pattern: orders.csv}
schema:
  columns:
    id: {data_type: BIGINT, primary_key: true}
    email: {pattern: '[^@]+@[^@]+'}
    region: {allowed_values: [emea, amer, apac]}
    product: {nullable: false}
    quantity: {data_type: INT}
    price: {data_type: 'DECIMAL(10,2)', validate_sql: '@ >= 0'}
    ordered_on: {data_type: DATE}
    shipped_at: {data_type: TIMESTAMP}
    paid: {data_type: BOOLEAN}
    note: {}
"""
ORDERS = f"""
SELECT CASE WHEN i % {EVERY} = 1 THEN i - 1 ELSE i END AS id,
       'user' || hash(i) % 500000 || CASE WHEN i % {EVERY} = 2 THEN '' ELSE '@example.com' END AS email,
       CASE WHEN i % {EVERY} = 3 THEN 'moon' ELSE ['emea', 'amer', 'apac'][1 + i % 3] END AS region,
       CASE WHEN i % {EVERY} <> 4 THEN 'SKU-' || hash(i, 1) % 5000 END AS product,
       1 + hash(i, 2) % 20 AS quantity,
       (CASE WHEN i % {EVERY} = 5 THEN -1 ELSE hash(i, 3) % 100000 / 100 END)::DECIMAL(10, 2) AS price,
       DATE '2024-01-01' + (hash(i, 4) % 700)::INT AS ordered_on,
       TIMESTAMP '2024-01-01' + to_seconds(hash(i, 5) % 60000000) AS shipped_at,
       hash(i, 6) % 10 > 0 AS paid,
       CASE WHEN i % 7 = 0 THEN 'fragile, this side up' ELSE 'ref ' || hash(i, 7) % 1000000 END AS note
FROM range($rows) AS numbers(i)
"""
BARE_COPY = "import duckdb; duckdb.sql(\"COPY (FROM read_csv('inbox/orders.csv')) TO 'bare.parquet'\")"
DLT = """
import pathlib, dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb
here = pathlib.Path.cwd()
files = filesystem(bucket_url=str(here), file_glob="tenth.csv")
rows = files | read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)
folder = dlt.destinations.filesystem(str(here / "dlt_out"))
pipeline = dlt.pipeline("orders", pipelines_dir="dlt", destination=folder)
pipeline.run(rows.with_name("orders"), loader_file_format="parquet")
"""


def write_orders(path: Path, rows: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({ORDERS.replace('$rows', str(rows))}) TO {literal(path)}")


def ingest(folder: Path, rows: int):
    write_orders(folder / "inbox" / "orders.csv", rows)
    (folder / "orders.yaml").write_text(JOB)
    (folder / "endpoints.yml").write_text("endpoints: {inbox: {type: file, path: inbox}}")
    measured = platform_data("ingest", "--mapping", "orders.yaml", "--endpoints", "endpoints.yml", cwd=folder)
    view = Store.local(folder / "platform_data").dataset("ingest/orders").read()
    rejects = 6 * rows // EVERY
    expect("rows and rejects", (view.rows, view.rejected), (rows - rejects, rejects))
    return measured


def run(workdir: Path, scale: float) -> list[Figure]:
    rows = max(round(ROWS * scale / (10 * EVERY)), 1) * 10 * EVERY
    ours = ingest(workdir, rows)
    bare = measure([sys.executable, "-c", BARE_COPY], workdir)
    size = f"{rows:,} rows, {(workdir / 'inbox' / 'orders.csv').stat().st_size / 1e6:,.0f} MB"
    return [
        Figure("ingest: CSV with five rules", ours.seconds, "s", note=size),
        Figure("ingest: bare DuckDB copy", bare.seconds, "s"),
        Figure("ingest: against the bare copy", ours.seconds / bare.seconds, "x", at_most=3),
        Figure("ingest: peak memory", ours.peak_mb, "MB", at_most=1500),
        *beside_dlt(workdir / "tenth", rows // 10),
    ]


def beside_dlt(folder: Path, rows: int) -> list[Figure]:
    if not (python := os.environ.get(DLT_PYTHON)):
        print(f"dlt is left out: set {DLT_PYTHON} to a Python that has it.", file=sys.stderr)
        return []
    ours = ingest(folder, rows)
    (folder / "inbox" / "orders.csv").rename(folder / "tenth.csv")
    quiet = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(folder / "dlt_home")}
    theirs = measure([python, "-c", DLT], folder, quiet)
    written = literal(folder / "dlt_out" / "*" / "orders" / "*.parquet")
    expect("dlt's rows", duckdb.sql(f"SELECT count(*) FROM {written}").fetchall(), [(rows,)])
    return [
        Figure("ingest: a tenth of the file", ours.seconds, "s", note=f"{rows:,} rows, five rules"),
        Figure("ingest: a tenth, by dlt", theirs.seconds, "s", note="its Arrow reader, no rules"),
        Figure("ingest: a tenth, by dlt, peak memory", theirs.peak_mb, "MB"),
    ]
