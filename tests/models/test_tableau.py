"""The definitions of page views, sessions and users on Tableau's log."""

import shutil

import pytest

from platform_data_assets.config._project.paths import shipped_mappings
from platform_data_assets.storage._datasets.manifest import LACKING
from platform_data_assets.storage.store import Store
from tests.models.helpers import at, deliver, log_event, opening, request, rows, run, tableau_model

# Each user is one case: their events, and the page views in each of their sessions.
SESSIONS = {
    "idle for the limit": ([opening(at(0)), opening(at(30))], [2]),
    "idle past the limit": ([opening(at(0)), opening(at(30, 1))], [1, 1]),
    "kept alive by a request": ([opening(at(0)), request(at(25)), opening(at(50), "v2")], [2]),
    "across midnight": ([opening(at(1430)), opening(at(1450))], [2]),
    "one id, hours apart": (
        [opening(at(0)), request(at(1), session="a"), opening(at(300)), request(at(301), session="a")],
        [2],
    ),
    "one id, a week apart": ([opening(at(0), sessionId="a"), opening(at(days=7), sessionId="a")], [1, 1]),
    "two ids, minutes apart": ([opening(at(0), sessionId="a"), opening(at(2), sessionId="b")], [1, 1]),
    "no id beside an id": ([opening(at(0)), opening(at(5), sessionId="a"), opening(at(9))], [3]),
    "two sites": ([opening(at(0)), opening(at(1), site="s2")], [1, 1]),
    "equal lines": ([opening(at(0)), opening(at(0))], [2]),
    "requests alone": ([request(at(0), session="a")], []),
}
ENGAGED = [
    request(at(0, -1)),
    opening(at(0, 95)),
    *(request(at(0, second), workbookName="Sales", siteName="North") for second in (100, 104, 110, 131)),
    request(at(3), "another view"),
    request(at(40)),
]


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    store = Store.local(tmp_path_factory.mktemp("store"))
    cases = {"engaged": ENGAGED} | {user: events for user, (events, _) in SESSIONS.items()}
    deliver(store, [each | {"actorUserLuid": user} for user, events in cases.items() for each in events])
    run(store, tableau_model(update_cadence_days=30))
    return store


@pytest.mark.parametrize("user", SESSIONS)
def test_sessions(modelled, user):
    found = [
        views for name, views in rows(modelled, "derived.sessions", "user_luid", "page_views") if name == user
    ]
    assert found == SESSIONS[user][1]


def test_only_requests_on_the_opened_view_are_engagement(modelled):
    [row] = [row for row in rows(modelled, "derived.page_views") if row["user_luid"] == "engaged"]
    assert (row["requests"], row["engaged_time_in_s"], row["absolute_time_in_s"]) == (4, 25, 36)
    assert (row["site_name"], row["workbook_name"], row["view_name"]) == ("North", "Sales", "View v1")


def test_a_user_is_one_person_on_one_site(modelled):
    found = rows(modelled, "derived.users", "user_luid", "site_luid", "sessions", "page_views")
    assert [row[1:] for row in found if row[0] == "two sites"] == [("s1", 1, 1), ("s2", 1, 1)]
    assert [row[1:] for row in found if row[0] == "idle past the limit"] == [("s1", 2, 2)]


def test_a_late_event_joins_two_sessions(store):
    model = tableau_model()
    deliver(store, [opening(at(0)), opening(at(50)), opening(at(0), user="bystander")])
    run(store, model)
    deliver(store, [opening(at(25))], "2026-06-02T05")
    reports = run(store, model)
    assert reports["page_views"].counts["rows"] == 3
    assert rows(store, "derived.users", "user_luid", "sessions", "page_views") == [
        ("bystander", 1, 1),
        ("u1", 1, 3),
    ]


def test_a_batch_that_is_read_in_several_pieces_is_whole(store, monkeypatch):
    monkeypatch.setattr("platform_data_assets.models.tableau.events._ROWS_READ_AT_ONCE", 1)
    for number in range(3):
        deliver(store, [opening(at(10 * number))], f"2026-06-02T0{number}")
    assert run(store, tableau_model())["datamodel_metadata"].counts["batches"] == 1
    assert rows(store, "derived.users", "sessions", "page_views") == [(1, 3)]


def test_hours_delivered_again_are_replaced_piece_by_piece(store, monkeypatch):
    monkeypatch.setattr("platform_data_assets.models.tableau.events._ROWS_READ_AT_ONCE", 1)
    hours = [f"2026-06-02T0{number}" for number in range(3)]
    for number, hour in enumerate(hours):
        deliver(store, [opening(at(10 * number)), opening(at(days=1), user="gone")], hour)
    run(store, tableau_model())
    for number, hour in enumerate(hours):
        deliver(store, [opening(at(100 * number))], hour, fingerprint="again")
    run(store, tableau_model())
    assert rows(store, "derived.page_views", "user_luid", "start_tstamp") == sorted(
        (("u1", at(100 * number)) for number in range(3)), key=repr
    )
    assert rows(store, "derived.users", "user_luid", "sessions") == [("u1", 3)]


def test_hours_that_differ_in_their_types_and_fields_are_read_together(store):
    deliver(store, [opening(at(0), file_index=7, file_row_number=7), opening(at(1))], "2026-06-02T00")
    deliver(store, [opening("2026-03-30T00:02:00Z", duration="long")], "2026-06-02T01")
    deliver(store, [opening(at(3), duration=5), opening(at(4), duration=6)], "2026-06-02T02")
    run(store, tableau_model())
    first = int(at(days=64).timestamp()) // 3600
    events = store.catalogue()["derived.base_events"].table().sort_by("event_time")
    assert [divmod(each, 1 << 32) for each in events["event_id"].to_pylist()] == [
        (first + hour, row) for hour, row in [(0, 0), (0, 1), (1, 0), (2, 0), (2, 1)]
    ]
    assert rows(store, "derived.users", "sessions", "page_views") == [(1, 5)]


def test_a_user_who_is_never_idle_costs_only_the_last_sessions(store):
    events = [opening(at(10 * step), sessionId=f"id{step // 3}") for step in range(900)]
    deliver(store, events[:-1])
    run(store, tableau_model())
    deliver(store, events[-1:], "2026-06-01T01")
    assert run(store, tableau_model())["page_views"].counts["rows"] == 3
    assert rows(store, "derived.users", "sessions", "page_views") == [(300, 900)]


def test_a_run_with_nothing_new_writes_nothing_and_starts_no_duckdb(modelled, monkeypatch):
    before = set(modelled.backend.walk("models"))
    monkeypatch.delattr("duckdb.connect")
    reports = run(modelled, tableau_model())
    assert set(modelled.backend.walk("models")) == before
    assert sum(len(report.checks) for report in reports.values()) == 21


def test_another_pipeline_of_every_event_in_text_with_columns_absent(store, tmp_path):
    (tmp_path / "transformer").mkdir()
    shutil.copy(shipped_mappings() / "transformer" / "sign_ins.yaml", tmp_path / "transformer")
    (tmp_path / "transformer" / "all.yaml").write_text(
        "output_filename: everything\ninputs: [{source: {folder_pattern: 'eventType=*'}}]"
    )
    model = tableau_model(session_idle_minutes=5)
    assert "not in the store" in run(store, model, mappings_dir=tmp_path)["page_views"].notices[0]
    assert rows(store, "derived.page_views") == []

    times = ["2026-03-30T09:00:00.123456789+09:00", "2026-03-30T00:06:00Z", "soon", "9999-12-31T00:00:00Z"]
    events = [log_event("hist_access_view", time, viewLuid="007", duration="long") for time in times]
    deliver(store, events, table="transform.everything")
    report = run(store, model, mappings_dir=tmp_path)["page_views"]
    assert report.counts["undated_events"] == 2
    assert rows(store, "derived.sessions", "start_tstamp", "first_view_luid") == [
        (at(0, 0.123456), "007"),
        (at(6), "007"),
    ]


def test_sessions_stay_whole_while_page_views_are_not_published(store):
    model = tableau_model(skip_derived={"page_views": True})
    for minute in (0, 20):
        deliver(store, [opening(at(minute))], f"2026-06-01T{minute:02}")
        run(store, model)
    assert rows(store, "derived.page_views") == []
    assert rows(store, "derived.sessions", "page_views") == [(2,)]


@pytest.mark.long
@pytest.mark.parametrize("loss", ["the log", "an hour", "a file"])
def test_events_that_the_log_has_lost_stay_until_it_has_them_again(store, loss):
    hours = {"2026-06-01T00": [opening(at(0)), opening(at(1))], "2026-06-01T01": [opening(at(2))]}
    for hour, events in hours.items():
        deliver(store, events, hour)
    run(store, tableau_model())
    log = store.dataset("transform/activity_log")
    if loss == "the log":
        log.drop()
    elif loss == "an hour":
        log.commit(log.read(), remove=["2026-06-01T00"])
    else:
        deliver(store, [opening(at(1))], "2026-06-01T00", fingerprint=f"given{LACKING}")
    # The second run builds the model again, and the third has nothing new.
    for model in (tableau_model(), tableau_model(heartbeat=5), tableau_model(heartbeat=5)):
        assert "has lost events of 2026-06-01T00" in run(store, model)["page_views"].warnings[0]
        assert rows(store, "derived.users", "sessions", "page_views") == [(1, 3)]

    for hour, events in hours.items():
        deliver(store, [*events, opening(at(3))], hour)
    assert not run(store, model)["page_views"].warnings
    assert rows(store, "derived.users", "sessions", "page_views") == [(1, 5)]


def test_a_key_with_no_effect_is_named(store):
    model = tableau_model(upsert_lookback_days=30, days_late_allowed=1, heartbeat=5, model_disabled=True)
    warnings = run(store, model)["page_views"].warnings
    assert [each.partition(":")[0] for each in warnings] == ["upsert_lookback_days", "days_late_allowed"]
    assert all("has no effect" in each for each in warnings)
