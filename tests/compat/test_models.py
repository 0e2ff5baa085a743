import pyarrow as pa
from platform_data_assets.models.table import Table
from platform_data_assets.models.tableau.log import no_events, read_hours

from tests.models.helpers import at, deliver, opening


def test_a_table_discards_its_changes(store):
    with store.session():
        table = Table(store.dataset("models/derived/mine", "derived.mine"))
        table.write("all", [pa.table({"id": [1]})])
        assert list(store.backend.walk("models"))
        table.discard()
        assert not list(store.backend.walk("models"))


def test_hours_of_the_log_are_read_as_arrow_tables(store):
    deliver(store, [opening(at(0)), opening(at(1), "v2")], "2026-03-30T00")
    [table] = read_hours(store.catalogue()["transform.activity_log"], ["2026-03-30T00"])
    assert table.schema == no_events().schema
    first = int(at().timestamp()) // 3600 << 32
    assert table.select(["viewLuid", "eventTime", "event_id", "delivery_hour"]).to_pylist() == [
        {"viewLuid": "v1", "eventTime": at(0), "event_id": first, "delivery_hour": at()},
        {"viewLuid": "v2", "eventTime": at(1), "event_id": first + 1, "delivery_hour": at()},
    ]
