"""What must hold after any fault and one plain re-run."""

from collections import Counter
from datetime import UTC, datetime

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from platform_data_assets.storage.schema import FILE, LINE
from tests.publish.helpers import assert_curated_as_loaded

BUNDLE_NAME = "platform_data_bundle"
BUNDLE = f"loader/{BUNDLE_NAME}.hyper"
EVENTS = "transform/activity_log"
_IDENTITY = ("siteLuid", "eventType", "traceUuid", "eventTime")


def assert_one_run_recovers(world):
    world.sandbox.faults.clear()
    world.site.recover()
    assert world.run().status == 0
    with world.store.session():
        _assert_every_line_once(world)
        local = world.site.library.extracts.tables(world.store.backend.local_file(BUNDLE))
    _assert_tables_as_delivered(world.tenant, local)
    assert len(world.site.data_sources) == 1 + len(world.curated)
    [(name, events)] = world.site.tables(BUNDLE_NAME).items()
    assert _comparable(events) == _comparable(local[name]), f"{name} differs on the site"
    assert_curated_as_loaded(world.site, BUNDLE_NAME, local, world.curated)
    _assert_nothing_left_behind(world)
    _assert_no_secret(world, local)
    world.is_sound = True


def _assert_every_line_once(world):
    lines = list(world.tenant.lines(tenant_logs=True))
    good = Counter((line.path, line.number) for line in lines if line.event is not None)
    view = world.store.dataset(EVENTS).read()
    assert (view.rows, view.rejected) == (good.total(), len(lines) - good.total())
    # Read as a user's glob would, so that a part which no manifest names shows up as a double.
    found = Counter()
    for table in _parquet_files(world, EVENTS):
        found.update(zip(table[FILE].to_pylist(), table[LINE].to_pylist(), strict=True))
    assert found == good
    assert sum(table.num_rows for table in _parquet_files(world, "rejects/activity_log")) == view.rejected


def _parquet_files(world, folder):
    for key in world.stored(folder):
        if key.endswith(".parquet"):
            yield pq.ParquetFile(pa.BufferReader(world.store.backend.read(key))).read()


def _assert_tables_as_delivered(tenant, tables):
    loaded = _values(tables["Extract.ActivityLog"], _IDENTITY)
    delivered = ([event.get(name) for name in _IDENTITY] for event in tenant.events(tenant_logs=True))
    assert Counter((*row[:-1], row[-1].to_datetime().replace(tzinfo=UTC)) for row in loaded) == Counter(
        (*row[:-1], datetime.fromisoformat(row[-1])) for row in delivered
    )
    for entity in ("users", "group_users", "next_gen_permissions", "views"):
        current = Counter((row["siteLuid"], row["id"]) for row in tenant.snapshot(entity))
        assert Counter(_values(tables[f"snapshots.{entity}"], ("siteLuid", "id"))) == current, entity


def as_records(table):
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def _values(table, names):
    positions = [list(table.columns).index(name) for name in names]
    return [tuple(row[position] for position in positions) for row in table.rows]


def _comparable(table):
    return table.columns, Counter(map(repr, _values(table, sorted(table.columns))))


def _assert_nothing_left_behind(world):
    # A hyperd whose client was killed takes a moment to notice.
    _, alive = psutil.wait_procs([member for run in world.runs for member in run.members()], timeout=10)
    assert alive == []
    world.runs.clear()
    passing = ("state/scratch/", "state/sessions/")
    assert [key for key in world.stored() if key.startswith(passing) or key.endswith(".tmp")] == []
    assert [path for path in world.temporary.rglob("*") if not path.is_dir()] == []
    assert {path.name for path in world.project.iterdir()} <= {"platform_data"}


def _assert_no_secret(world, tables):
    backend = world.store.backend
    entries = set(backend.walk(""))
    keys, world.searched = [entry.key for entry in entries - world.searched], entries
    places = dict(zip(keys, backend.map(backend.read, keys), strict=True))
    places |= {"the output": "".join(world.outputs).encode(), "the tables": repr(tables).encode()}
    secrets = [secret.encode() for secret in (*world.sandbox.secrets, *world.site.secrets)]
    assert [place for place, content in places.items() if any(secret in content for secret in secrets)] == []
    world.outputs.clear()
