"""The Hyper file and its state, through crashes, damage and rivals."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import psutil
import pyarrow as pa
import pytest

from platform_data_assets.config._settings.storage import AwsCredentials
from platform_data_assets.config.settings import Settings
from platform_data_assets.load._hyper_file import draft, run, waste
from platform_data_assets.load._hyper_file.unknown_file import digests
from platform_data_assets.load.run import load
from platform_data_assets.load.state import STATE_KEY, TargetState, read_state
from platform_data_assets.report import Report
from platform_data_assets.storage._backends.s3 import S3Backend
from platform_data_assets.storage.store import Store
from platform_data_assets.targets.hyper import HyperFile
from tests.load.helpers import H1, H2, H3, HyperBench, events, messages, users


@pytest.fixture
def loaded(hyper):
    hyper.deliver(H1, {"n": [1]})
    hyper.load(events())
    hyper.deliver(H2, {"n": [2]})
    return hyper


def test_nothing_new_starts_no_hyperd_even_in_a_copied_store(hyper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hyper.deliver(H1, {"n": [1]})
    hyper.load(events(), users())
    assert [str(name) for name in hyper.ask(HyperFile.tables)] == ["Extract.events"]
    assert not list(tmp_path.rglob("hyperd*.log"))
    monkeypatch.setattr(draft, "start_hyper", None)
    hyper.load(events(), users())
    shutil.copytree(hyper.store.backend.root, tmp_path / "copy", copy_function=shutil.copyfile)
    hyper.store = Store.local(tmp_path / "copy")
    assert hyper.load(events(), users()).counts["rows"] == 0


def test_a_crash_between_the_rename_and_the_state_is_mended(loaded, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(run, "write_state", None)
        loaded.load(events())
    assert (loaded.values("n"), loaded.state().rows) == ([1, 2], 1)
    loaded.load(events())
    assert (loaded.values("n"), loaded.state().rows) == ([1, 2], 2)


def test_an_older_file_with_as_many_rows_is_noticed(hyper):
    hyper.snapshot({"id": [1]})
    hyper.load(users())
    older = hyper.path.read_bytes()
    hyper.snapshot({"id": [2]})
    hyper.load(users())
    hyper.path.write_bytes(older)
    hyper.load(users())
    assert hyper.values("id", "users") == [2]


@pytest.mark.parametrize(
    ("statement", "rows_written"),
    [
        ('ANALYZE "Extract".events', 1),
        ('UPDATE "Extract".events SET n = 9 WHERE n = 1', 4),
        ('UPDATE "Extract".users SET id = 9', 4),
    ],
)
def test_a_file_that_was_opened_is_loaded_again_only_if_a_value_changed(loaded, statement, rows_written):
    loaded.snapshot({"id": [1]})
    loaded.load(events(), users())
    before = loaded.path.read_bytes()
    with loaded.hyper.connect(loaded.path) as connection:
        connection.execute_command("CREATE TABLE scratch (a int)")
        connection.execute_command("DROP TABLE scratch")
        connection.execute_command(statement)
    assert loaded.path.read_bytes() != before
    loaded.deliver(H3, {"n": [3], "new": ["x"]})
    assert sum(report.counts["rows"] for report in loaded.attempt(events(), users())) == rows_written
    assert (loaded.values("n"), loaded.values("id", "users")) == ([1, 2, 3], [1])


def test_a_corrupt_state_is_built_again_with_the_same_versions(hyper):
    hyper.deliver(H1, {"n": [1]})
    hyper.load(events())
    before = hyper.state()
    hyper.store.backend.write(STATE_KEY, b'{"events": "2026-06-08T01:00:00Z"')
    hyper.load(events("strict_append"))
    assert (hyper.state().version, hyper.state().hour_versions) == (before.version, before.hour_versions)
    assert sorted(path.name for path in hyper.path.parent.iterdir()) == ["_load_state.json", "out.hyper"]


def test_a_deleted_file_is_built_again_and_what_only_it_held_is_named(loaded):
    loaded.path.unlink()
    loaded.forget(H1)
    assert f"1 rows of 1 hours, from {H1}" in loaded.load(events()).warnings[0]
    assert loaded.values("n") == [2]


def test_a_file_with_a_damaged_block_is_set_aside(hyper):
    hyper.deliver(H1, {"n": range(20_000), "noise": [os.urandom(8).hex() for _ in range(20_000)]})
    hyper.load(events())
    content = bytearray(hyper.path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
    hyper.path.write_bytes(content)
    assert "out.damaged.hyper" in hyper.load(events()).warnings[0]
    assert hyper.path.with_name("out.damaged.hyper").read_bytes() == content
    assert hyper.rows("count(DISTINCT noise)") == {(20_000,): 1}


def test_a_file_held_open_gives_one_message(loaded, monkeypatch):
    def replace(source, target, real=os.replace):
        if str(target).endswith(".hyper"):
            raise PermissionError(13, "The file is being used by another process")
        real(source, target)

    before = loaded.stored()
    monkeypatch.setattr(os, "replace", replace)
    reports = loaded.attempt(events(), events(table="more"))
    assert messages(reports, "errors").count("Close it in Tableau Desktop") == 1
    assert (loaded.stored(), reports[0].counts["rows"]) == (before, 0)


def test_a_killed_hyperd_leaves_the_file_as_it_was(loaded, monkeypatch):
    others = set(psutil.Process().children())

    def import_after_kill(*arguments, real=HyperFile.import_pieces):
        (hyperd,) = set(psutil.Process().children()) - others
        hyperd.kill()
        real(*arguments)

    before = loaded.stored()
    monkeypatch.setattr(HyperFile, "import_pieces", import_after_kill)
    assert messages(loaded.attempt(events()), "errors")
    assert loaded.stored() == before
    assert not list(loaded.store.backend.scratch.root.iterdir())


def test_a_table_that_hyper_refuses_stops_no_other(hyper):
    hyper.snapshot({"id": pa.array([b"\xff"]).view(pa.string())})
    hyper.deliver(H1, {"n": [1]})
    bad, good = hyper.attempt(users(), events())
    assert "Cannot load Extract.users" in bad.errors[0]
    assert (good.errors, hyper.values("n"), hyper.columns("users")) == ([], [1], None)


def test_two_loads_at_once_each_keep_the_others_tables(loaded):
    loaded.snapshot({"id": [1]})
    mapping = loaded.mapping(events(), users())
    root = loaded.store.backend.root
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(lambda table: load(Store.local(root), mapping, Settings(), [table]), mapping.tables)
        )
    assert [report.counts["rows"] for (report,) in runs] == [1, 1]
    assert (loaded.values("n"), loaded.values("id", "users")) == ([1, 2], [1])


@pytest.mark.long
def test_s3_continues_from_an_empty_disk(s3_store, s3_config, tmp_path, reader, monkeypatch):
    bench = HyperBench(s3_store, tmp_path, reader)
    bench.deliver(H1, {"n": [1]})
    bench.load(events())
    bench.store = Store(S3Backend(s3_config, AwsCredentials()))
    bench.deliver(H2, {"n": [2]})
    assert bench.load(events()).changed == {H2: {"rows": 1}}
    assert bench.values("n") == [1, 2]
    monkeypatch.setattr(S3Backend, "local_file", None)
    assert bench.load(events()).counts["rows"] == 0


def test_a_file_outside_the_store_has_nothing_beside_it(hyper, tmp_path):
    hyper.target["hyper_path"] = str(path := tmp_path / "elsewhere" / "it's.hyper")
    hyper.deliver(H1, {"n": [1]})
    hyper.load(events())
    assert list(path.parent.iterdir()) == [path]
    assert list(read_state(hyper.store)) == [str(path)]


def test_types_that_hyper_refuses_are_normalised(hyper):
    time = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    odd = {
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "list": [[1, 2]],
        "struct": [{"a": 1}],
        "single": pa.array([0.1], pa.float32()),
        "wide": pa.array([Decimal("1.50")], pa.decimal128(30, 2)),
        "nanos": pa.array([time], pa.timestamp("ns", "Asia/Tokyo")),
        "nul": ["a\0b"],
    }
    hyper.snapshot(odd | {"mixed": [time], "flag": [True]})
    hyper.snapshot({"mixed": ["soon"], "flag": ["maybe"]}, site="b")
    hyper.load(users())
    first = (str(2**64 - 1), "[1,2]", '{"a":1}', 0.1, "1.50", time.replace(tzinfo=None), "a\0b")
    assert hyper.rows(", ".join(f'"{name}"' for name in odd), "users") == {first: 1, (None,) * 7: 1}
    assert hyper.values("mixed", "users") == ["2026-01-02 03:04:05.000000Z", "soon"]
    assert hyper.values("flag", "users") == ["maybe", "true"]


def test_a_file_that_is_mostly_waste_shrinks(hyper, monkeypatch):
    monkeypatch.setattr(waste, "SLACK_BYTES", 100_000)
    hyper.deliver(H1, {"noise": [os.urandom(32).hex() for _ in range(20_000)]})
    hyper.deliver(H3, {"noise": ["x"]})
    hyper.load(events())
    size = hyper.path.stat().st_size
    hyper.deliver(H1, {"noise": ["y"]})
    assert "fewer rows" in hyper.load(events()).warnings[0]
    assert hyper.path.stat().st_size < size / 4
    assert hyper.values("noise") == ["x", "y"]


def test_the_size_warning_comes_well_before_tableaus_limit():
    assert waste.size_warning(TargetState("hyper", size=9 * 10**9)) is None
    assert "10.5 GB" in waste.size_warning(TargetState("hyper", size=10_500_000_000))


def test_a_table_taken_out_of_the_mapping_goes_unless_it_holds_history(hyper):
    hyper.deliver(H1, {"n": [1]})
    hyper.snapshot({"id": [1]})
    hyper.load(users(), events(), users(table="people", entity="users"))
    assert "Extract.events is no longer in the mapping" in hyper.load(users()).notices[0]
    assert {name.name for name in hyper.ask(HyperFile.tables)} == {"users", "events"}


def test_a_history_that_the_store_has_lost_stays_when_it_leaves_the_mapping(hyper):
    hyper.history((1, H1, None))
    hyper.snapshot({"id": [1]})
    hyper.load(users(), {"table": "past", "dataset": "history.users"})
    hyper.lose("transform/history")
    assert "Extract.past is no longer in the mapping" in hyper.load(users()).notices[0]
    assert hyper.values("id", "past") == [1]


def test_every_load_hands_the_whole_file_to_publishing(hyper, monkeypatch):
    handed = []

    def publish(store, loaded, config, beside):
        handed.append(
            (loaded.path, {table.name: table.hours and list(table.hours) for table in loaded.tables})
        )
        return Report("publish/out")

    monkeypatch.setattr("platform_data_assets.load.publish.run.publish", publish)
    hyper.target["publish"] = {
        "server_url": "http://127.0.0.1:9",
        "token_name": "t",
        "token_secret": "made-up",
    }
    hyper.deliver(H1, {"n": [1]})
    hyper.snapshot({"id": [1]})
    mapping = hyper.mapping(events(), users())
    for tables in (None, mapping.tables[1:]):
        assert load(hyper.store, mapping, Settings(), tables)[-1].name == "publish/out"
    assert handed == [(hyper.path, {"events": [H1], "users": None})] * 2


def test_a_long_import_reopens_the_file_and_keeps_every_row(loaded, monkeypatch):
    monkeypatch.setattr("platform_data_assets.targets.hyper._STATEMENT_ROWS", 1)
    monkeypatch.setattr("platform_data_assets.targets.hyper._ROWS_BETWEEN_REOPENINGS", 0)
    loaded.deliver(H3, {"n": [3], "new": ["x"]})
    loaded.load(events())
    assert loaded.values("n") == [1, 2, 3]


@pytest.mark.parametrize("rows_a_digest", [1, 4])
def test_a_long_import_has_the_digests_of_one_reading(hyper, monkeypatch, rows_a_digest):
    monkeypatch.setattr("platform_data_assets.targets.hyper._ROWS_A_DIGEST", rows_a_digest)
    for hour, numbers in ((H1, [1]), (H2, [2, 3]), (H3, [4, 5, 6])):
        hyper.deliver(hour, {"n": numbers})
    hyper.load(events())
    state = hyper.state("events")
    assert state.digests.keys() == {H1, H2, H3}
    assert state.digests == hyper.ask(lambda file: digests(file, state))
