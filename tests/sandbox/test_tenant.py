import json
import os
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from platform_data_assets import hours
from platform_data_assets.config.entities import ENTITIES
from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox.tenant import Tenant
from tests.cli.helpers import cli

END = datetime(2026, 6, 8, 14, tzinfo=UTC)
KINDS = ("activity_log", "snapshots")


@pytest.fixture(scope="module")
def busy():
    tenant = Tenant(hours=5, events_per_hour=1500, end=END)
    return tenant, tenant.events()


def contents(tenant):
    return {file.path: file.content for kind in KINDS for file in tenant.files(kind)}


@pytest.mark.parametrize("later", [1, 29, 5000])
def test_a_delayed_tenant_tells_the_same_story(later):
    def story(tenant):
        events = [(e["eventType"], e.get("actorUserLuid"), e["traceUuid"]) for e in tenant.events()]
        rules = sorted((rule["id"], rule["permission"]) for rule in tenant.snapshot("next_gen_permissions"))
        return events, rules, [file.path.rpartition("/")[2] for file in tenant.files()]

    delayed = Tenant(end=END + later * HOUR, delay=later * HOUR, events_per_hour=200)
    assert story(delayed) == story(Tenant(end=END, events_per_hour=200))


def test_the_same_plan_gives_the_same_bytes_however_it_is_reached():
    grown = Tenant(sites=1, hours=1, end=END - HOUR)
    grown.advance()
    assert contents(grown) == contents(Tenant(sites=1, hours=2, end=END))
    assert Tenant(seed=1, end=END).events() != Tenant(end=END).events()


def test_a_busy_tenant_is_as_varied_as_a_real_one(busy):
    _, events = busy
    assert len(events) == 2 * 5 * 1500
    assert len({event["eventType"] for event in events}) >= 60
    assert 170 <= len({name for event in events for name in event}) <= 190
    assert {len(event["eventTime"].partition(".")[2]) - 1 for event in events} == {3, 6, 9}
    assert {type(event["siteId"]) for event in events if "siteId" in event} == {int, str}


def test_visits_and_jobs_unfold_in_order(busy):
    tenant, events = busy
    opened, states = set(), defaultdict(list)
    for event in sorted(events, key=lambda event: datetime.fromisoformat(event["eventTime"])):
        visit = event["actorUserLuid"], event.get("viewLuid")
        if event["eventType"] == "hist_access_view":
            opened.add(visit)
        elif event["eventType"] == "vizql_http_request":
            assert visit in opened and event["sessionId"]
        elif event["eventType"] == "background_job":
            states[event["jobLuid"].lower()].append(event["eventState"].lower()[:4])
    ends = ("succ", "fail", "canc")
    finished = [job for job in states.values() if job[-1] in ends]
    assert {job[-1] for job in finished} == set(ends)
    assert {tuple(job[:-1]) for job in finished} == {("star",), ("queu", "star"), ("queu", "prom", "star")}
    assert {user for user, _ in opened} < {row["luid"] for row in tenant.snapshot("users")}
    assert {view for _, view in opened} < {row["luid"] for row in tenant.snapshot("views")}


def test_no_event_is_later_than_its_file(busy):
    for file in busy[0].files()[:80]:
        assert (
            max(datetime.fromisoformat(line.event["eventTime"]) for line in file.lines()) <= file.available_at
        )


def test_every_entity_comes_in_parts_and_some_change():
    tenant = Tenant(sites=1, hours=1, end=END, snapshot_parts=3)
    assert sorted(file.type for file in tenant.files("snapshots")) == sorted([*ENTITIES] * 3)
    before = {entity: tenant.snapshot(entity) for entity in ENTITIES}
    tenant.advance(3)
    changed = {entity for entity in ENTITIES if tenant.snapshot(entity) != before[entity]}
    assert all(before.values())
    assert {"group_users", "next_gen_permissions"} <= changed and "tags" not in changed
    assert all(len({row["id"] for row in rows}) == len(rows) for rows in before.values())


def test_the_current_snapshot_is_each_sites_newest_hour():
    tenant = Tenant.empty(end=END)
    first, second = tenant.active_sites
    for site, age, number in [(first, 2, 1), (first, 1, 2), (first, 1, 3), (second, 2, 4)]:
        tenant.deliver_rows(site, END - age * HOUR, "tags", [{"id": number}])
    assert [row["id"] for row in tenant.snapshot("tags")] == [2, 3, 4]


@pytest.mark.parametrize(
    "switch",
    [{"gzip": 1}, {"broken_lines": 1}, {"envelope": "metadata-inside"}, {"envelope": "metadata-beside"}],
)
def test_switches_change_the_bytes_but_not_the_events(switch):
    plain, other = Tenant(end=END), Tenant(end=END, **switch)
    assert all(a.content != b.content for a, b in zip(plain.files(), other.files(), strict=True))
    assert other.events() == plain.events()
    assert len(other.bad_lines()) == (len(other.files()) if "broken_lines" in switch else 0)


def test_lines_are_numbered_as_an_editor_would():
    tenant = Tenant.empty()
    content = '\ufeff{"a": "x\u2028y"}\r\n\n[1]\n{"b": 1}'.encode()
    tenant.deliver("odd.txt", content, tenant.start, site=tenant.sites[0])
    assert [(line.number, line.event) for line in tenant.lines()] == [
        (1, {"a": "x\u2028y"}),
        (3, None),
        (4, {"b": 1}),
    ]


def test_lateness():
    assert min(event["eventTime"] for event in Tenant(end=END, late_events=0.5).events()) < "2026-06-08"
    tenant, on_time = Tenant(end=END, late_files=0.5), Tenant(end=END)
    due = {file.path for file in on_time.files()}
    waiting = due - {file.path for file in tenant.files()}
    assert waiting and not any(map(tenant.find, waiting))
    tenant.advance(3)
    assert all(map(tenant.find, due))


def test_a_live_tenant_follows_the_clock(monkeypatch):
    monkeypatch.setattr(hours, "now", lambda: END)
    tenant = Tenant(live=True, hours=1)
    assert len(tenant.events()) == 60
    monkeypatch.setattr(hours, "now", lambda: END + 2 * HOUR)
    assert len(tenant.events()) == 180


def test_the_command_prints_settings_that_work(http):
    command = [sys.executable, "-m", "platform_data_assets.sandbox", "--hours", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            settings = dict(process.stdout.readline().strip().split("=") for _ in range(2))
            body = json.dumps({"token": settings["PLATFORM_DATA_PAT_SECRET_REF"]}).encode()
            # A generator makes the client send its body in chunks.
            reply = http.post(f"{settings['PLATFORM_DATA_API_URL']}/api/v1/pat/login", content=iter([body]))
            assert reply.status_code == 200
            assert "made up" in process.stderr.readline()
        finally:
            process.kill()


def test_the_command_can_serve_a_site_to_publish_to_and_cleans_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "platform_data_assets.sandbox", "--hours", "1", "--tableau-site"]
    variables = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        try:
            settings = dict(process.stdout.readline().strip().split("=") for _ in range(6))
            assert "'platform_data_bundle' will be created" in cli("check", env=settings).stdout
            assert list(temporary.iterdir())
        finally:
            process.terminate()
    assert (process.returncode, list(temporary.iterdir())) == (0, [])
