"""The SQL models of one mapping are built two at a time, and end as they would in turn."""

import os
import signal
import threading
from random import Random

import pytest

from platform_data_assets.config._models.web_model import read_model
from platform_data_assets.models import _side_by_side
from platform_data_assets.models._sql_models import kinds
from platform_data_assets.models._tables.workspace import Workspace
from tests.models.helpers import put, rows, run

NUMBERS = "SELECT n FROM ingest.numbers"


@pytest.fixture(autouse=True)
def two_cores(monkeypatch, store):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    put(store, "ingest.numbers", [{"n": 1}, {"n": 2}])


def models(folder, **queries):
    (folder / "own").mkdir(exist_ok=True)
    for name, sql in queries.items():
        (folder / f"own/{name}.sql").write_text(sql)
        (folder / f"own/{name}.yaml").write_text("kind: full")
    (folder / "usage.yaml").write_text("model_name: usage\nsource: {type: tableau}\nsql_models: own")
    return read_model(folder / "usage.yaml")


def before_the_sql_of(monkeypatch, names, action):
    create = Workspace.create

    def noted(self, name, *more):
        if name.removesuffix("_this_run") in names:
            action()
        create(self, name, *more)

    monkeypatch.setattr(Workspace, "create", noted)


def test_two_models_that_do_not_read_each_other_run_at_once(store, tmp_path, monkeypatch):
    before_the_sql_of(monkeypatch, {"one", "other"}, threading.Barrier(2, timeout=60).wait)
    both = "SELECT sum(n) AS n FROM (FROM derived.one UNION ALL FROM DERIVED.Other)"
    run(store, models(tmp_path, one=NUMBERS, other=NUMBERS, both=both))
    assert rows(store, "derived.both", "n") == [(6,)]


def test_of_two_models_with_large_inputs_one_waits(store, tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "_LARGE_INPUT_ROWS", 1)
    barrier, alone = threading.Barrier(2, timeout=0.5), []

    def look_for_the_other():
        with pytest.raises(threading.BrokenBarrierError):
            barrier.wait()
        alone.append(True)

    before_the_sql_of(monkeypatch, {"one", "other"}, look_for_the_other)
    run(store, models(tmp_path, one=NUMBERS, other=NUMBERS))
    assert alone == [True, True]


@pytest.mark.parametrize("seed", range(3))
def test_each_model_reads_what_this_run_built_and_a_failure_holds_back_only_its_readers(
    store, tmp_path, seed
):
    chance, reads = Random(seed), {}
    for name in (f"m{number}" for number in chance.sample(range(8), 8)):
        reads[name] = chance.sample(sorted(reads), min(len(reads), chance.randint(0, 2)))
    sums = {
        name: " UNION ALL ".join([NUMBERS, *(f"FROM derived.{each}" for each in read)])
        for name, read in reads.items()
    }
    queries = {name: f"SELECT sum(n) AS n FROM ({sql})" for name, sql in sums.items()}
    run(store, models(tmp_path, **queries))

    broken = chance.choice(sorted(reads))
    put(store, "ingest.numbers", [{"n": 10}])
    reports = run(store, models(tmp_path, **queries | {broken: "SELECT no_such_column"}), fails=True)
    paths, held = {}, {broken}
    for name, read in reads.items():
        paths[name] = 1 + sum(paths[each] for each in read)
        held |= {name} if held.intersection(read) else set()
        assert rows(store, f"derived.{name}", "n") == [(paths[name] * (3 if name in held else 10),)]
    assert {name for name, report in reports.items() if report.errors} == held


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
def test_ctrl_c_ends_both_statements_and_the_next_run_works(store, tmp_path, monkeypatch):
    endless = "SELECT count(*) AS n FROM range(10000000000000) AS s(n) WHERE hash(n) = 9"
    press = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_the_sql_of(patch, {"one", "other"}, threading.Barrier(2, press.start, timeout=60).wait)
        run(store, models(tmp_path, one=endless, other=endless))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("model")]
    run(store, models(tmp_path, one=NUMBERS, other=NUMBERS))
    assert rows(store, "derived.other", "n") == [(1,), (2,)]


@pytest.mark.parametrize(("large_rows", "threads"), [(1, 1), (2, 2)])
def test_models_that_read_a_large_table_whole_share_one_thread(
    store, tmp_path, monkeypatch, large_rows, threads
):
    monkeypatch.setattr(_side_by_side, "_LARGE_TABLE_ROWS", large_rows)
    seen, barrier = set(), threading.Barrier(threads, timeout=60)
    before_the_sql_of(
        monkeypatch, {"one", "other"}, lambda: (seen.add(threading.get_ident()), barrier.wait())
    )
    run(store, models(tmp_path, one=NUMBERS, other=NUMBERS))
    assert len(seen) == threads


def test_a_name_in_another_letter_case_finds_what_this_run_has_built(store, tmp_path):
    counted = "SELECT (SELECT count(*) FROM ingest.entitlements) + count(*) AS n FROM Store.Deliveries"
    mapping = models(tmp_path, one=NUMBERS, other=counted)
    (tmp_path / "own/other.yaml").write_text(
        "kind: full\ninputs: {ingest.entitlements: {columns: {a: text}}}"
    )
    run(store, read_model(mapping.file_path))
    assert rows(store, "derived.other", "n") == [(0,)]
