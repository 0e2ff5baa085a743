"""SQL models that stand alone. MODEL_TEST_SEEDS=50 tries more cases of the property."""

import logging
import shutil
from pathlib import Path
from random import Random

import pytest

from platform_data_assets.config._models.web_model import ModelMapping, read_model
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import ConfigError
from platform_data_assets.models._reasons import reasons
from platform_data_assets.models.run import destroy_model
from platform_data_assets.query.session import open_session
from platform_data_assets.storage.store import Store
from tests.cli.helpers import cli, query
from tests.models.helpers import (
    at,
    deliver,
    log_event,
    opening,
    put,
    rows,
    run,
    shipped_model,
    tableau_model,
)
from tests.models.test_answers import fill
from tests.models.test_any_order import SEEDS, killed_at
from tests.models.web import view, web_model, write_csv

LOG = "transform.activity_log"
WITH_TEAMS = f"FROM {LOG} AS log LEFT JOIN ingest.teams AS teams ON teams.person = log.actorUserLuid"
BY_DAY = f"kind: by_time\ntime_column: day\ninputs: {{{LOG}: {{by: eventTime}}}}\n"
BY_USER = f"kind: by_key\nkey: person\ninputs: {{{LOG}: {{by: actorUserLuid}}}}\n"
DAILY = f"SELECT eventTime::DATE AS day, count(*) AS events FROM {LOG} GROUP BY ALL"
PEOPLE = f"SELECT actorUserLuid AS person, count(*) AS events FROM {LOG} GROUP BY ALL"


def model(folder, keys, sql, name="mine"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.sql").write_text(sql)
    (folder / f"{name}.yaml").write_text(keys)
    return read_model(folder / f"{name}.yaml")


def login(day=0, user="u1"):
    return log_event("hist_login", at(days=day), user=user)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_kind_ends_as_from_scratch(store, tmp_path, monkeypatch, seed):
    chance = Random(seed)

    def models(least):
        where = f"{WITH_TEAMS} WHERE coalesce(duration, 9) >= {least}"
        daily = f"SELECT eventTime::DATE AS day, team, count(*) AS n {where} GROUP BY ALL"
        follows = f"""SELECT eventTime::DATE AS day, count(*) OVER (ORDER BY eventTime
            RANGE INTERVAL 1 DAY PRECEDING) AS recent, team {where}"""
        people = f"""SELECT actorUserLuid AS person, team, count(*) AS n, min(eventTime) AS since {where}
            GROUP BY ALL"""
        monthly = "SELECT date_trunc('month', day) AS month, sum(n) AS n FROM derived.daily GROUP BY ALL"
        by_month = "kind: by_time\ntime_column: month\nperiod: month\ninputs: {derived.daily: {by: day}}"
        return [
            model(tmp_path, "kind: full", f"SELECT team, count(*) AS n {where} GROUP BY ALL", "teams"),
            model(tmp_path, BY_DAY, daily, "daily"),
            model(tmp_path, f"{BY_DAY}margin_days: 1", follows, "follows"),
            model(tmp_path, f"{BY_USER}time_column: since", people, "people"),
            model(tmp_path, by_month, monthly, "monthly"),
        ]

    def events():
        extra = chance.choice([{}, {"duration": chance.randrange(9)}, {"duration": 3}])
        return [
            log_event(
                "hist_login", at(chance.randrange(1440), days=chance.randrange(-3, 5)), f"u{user}", **extra
            )
            for user in chance.choices(range(20), k=chance.choice([0, 2, 6]))
        ]

    def teams():
        return [{"person": f"u{user}", "team": chance.choice("ab")} for user in range(15)]

    hours, listed, current = {"2026-04-01T00": [login() | {"duration": 8}]}, teams(), models(0)
    deliver(store, hours["2026-04-01T00"], "2026-04-01T00")
    put(store, "ingest.teams", listed)
    for step in range(8):
        if step == 2:
            put(store, "ingest.teams", listed := teams())
        if step == 3:
            current = models(chance.randrange(1, 5))
        # Hours come in any order, and again with other events or none.
        for hour in (f"2026-04-01T0{number}" for number in chance.sample(range(1, 6), 2)):
            hours[hour] = events()
            deliver(store, hours[hour], hour)
        with killed_at(chance.randrange(100)):
            for each in current:
                run(store, each)
    # As on a large tenant, whose days are built a few at a time.
    monkeypatch.setattr("platform_data_assets.models._sql_models.kinds._ROWS_AT_ONCE", 1)
    whole = Store.local(tmp_path / "whole")
    put(whole, "ingest.teams", listed)
    for hour, delivered in hours.items():
        deliver(whole, delivered, hour)
    for each in current:
        run(store, each)
        run(whole, each)
        table = each.outputs[0].table
        assert rows(store, table) == rows(whole, table) != [], table
        assert store.catalogue()[table].schema == whole.catalogue()[table].schema


@pytest.mark.parametrize(("keys", "sql"), [(BY_DAY, DAILY), (BY_USER, PEOPLE)])
def test_a_run_reads_only_what_a_change_reaches(store, tmp_path, monkeypatch, keys, sql):
    mine = model(tmp_path, keys, sql)
    deliver(store, [login(0, "old")], "2026-03-30T00")
    deliver(store, [login(1)], "2026-03-31T00")
    assert reasons(store, mine, Settings()) == {"models/mine": "never built"}
    run(store, mine)
    store.backend.delete(part.key for part in store.catalogue()[LOG].parts(["2026-03-30T00"]))
    deliver(store, [login(1)], "2026-04-05T00")
    assert reasons(store, mine, Settings()) == {"models/mine": f"{LOG} changed"}
    assert run(store, mine)["mine"].counts["rows"] == 1
    assert rows(store, "derived.mine", "events") == [(1,), (2,)]

    monkeypatch.delattr("duckdb.connect")
    assert not reasons(store, mine, Settings())
    assert not run(store, mine)["mine"].counts


@pytest.mark.parametrize(
    ("keys", "sql", "message"),
    [
        (BY_DAY, DAILY.replace("::DATE", "::DATE + 1"), "is not the time of their input"),
        (BY_USER, PEOPLE.replace("actorUserLuid", "upper(actorUserLuid)"), "key is not that of their input"),
        ("kind: full", "FROM transform.activty_log", "not in the store. Build it first"),
        ("kind: full", f"SELECT evenTime FROM {LOG}", '"evenTime" not found'),
        ("kind: full\ncolumns: {evnts: A count.}", DAILY, "gives no column 'evnts'"),
        ("kind: full", "SELEC 1", "mine.sql: Parser Error"),
    ],
)
def test_wrong_sql_is_explained(store, tmp_path, keys, sql, message):
    deliver(store, [login()])
    assert message in run(store, model(tmp_path, keys, sql), fails=True)["mine"].errors[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("key: day", "kind: this key is required"),
        ("kind: by_day", "Did you mean 'by_key'?"),
        ("kind: by_time", "time_column: by_time needs"),
        ("kind: by_time\ntime_column: day", "give an input one time"),
        (f"kind: by_key\nkey: a\ninputs: {{{LOG}: {{by: [a, b]}}}}", "the key's first columns"),
        ("kind: full\nmargin_days: 1", "2: margin_days"),
        (f"kind: full\ninputs: {{{LOG}: {{by: a}}}}", "`by` goes with"),
        ("kind: full\ninputs: {transform.activity: {requires: a}}", f"Did you mean '{LOG}'?"),
        ("kind: full\nsql: other.sql", "Cannot read"),
        ("kind: full\ntests: {own: FROM derived.mine}", "cannot read itself"),
        ("kind: full\noutput_schema: history", "holds the store's own tables"),
    ],
)
def test_a_wrong_mapping_is_explained(tmp_path, keys, message):
    with pytest.raises(ConfigError) as error:
        model(tmp_path, keys, DAILY)
    assert message in str(error.value)


def test_inputs_are_read_from_the_sql(tmp_path):
    sql = """-- FROM snapshots.tags
        SELECT u.id, 'FROM snapshots.flows', web.* FROM "Snapshots".users AS u, hr.people,
            datasets.history.users JOIN web.sessions AS web ON web.id = u.id"""
    [output] = model(tmp_path, "kind: full\ntests: {t: FROM this ANTI JOIN ingest.a USING (id)}", sql).outputs
    assert output.upstream == ("Snapshots.users", "hr.people", "history.users", "web.sessions", "ingest.a")


TESTED = """
kind: by_time
time_column: day
key: [person]
inputs: {transform.activity_log: {by: eventTime}}
columns:
  kind: {description: What happened., accepted_values: [hist_login], not_null: true}
  address: {unique: true}
tests:
  no_guests: FROM this WHERE person LIKE 'guest%'
"""


@pytest.mark.parametrize(
    ("fields", "check", "count"),
    [
        ({"actorUserLuid": "ann@example.com"}, "mine_unique", 2),
        ({"eventType": "secret"}, "mine_kind_accepted_values", 1),
        ({"eventType": None}, "mine_kind_not_null", 1),
        ({"ipAddress": "secret"}, "mine_address_unique", 2),
        ({"actorUserLuid": "guest@example.com"}, "mine_no_guests", 1),
        ({"siteName": "secret"}, "mine_error", 1),
    ],
)
def test_a_failed_test_gives_a_count_and_a_query_and_no_value(store, tmp_path, caplog, fields, check, count):
    caplog.set_level(logging.DEBUG)
    sql = f"""SELECT eventTime::DATE AS day, actorUserLuid AS person, eventType AS kind, ipAddress AS address,
        siteName::INT AS site FROM {LOG}"""
    mine, usual = model(tmp_path, TESTED, sql), {"ipAddress": "other", "siteName": "1"}
    assert mine.outputs[0].columns == {"kind": "What happened."}
    deliver(store, [login(0, "ann@example.com") | usual | {"ipAddress": "secret"}], "2026-03-30T00")
    run(store, mine)
    deliver(store, [login(5, "bob@example.com") | usual | fields], "2026-04-04T00")
    report = run(store, mine, fails=True)["mine"]
    assert f'platform-data query "FROM failed.{check}"' in report.errors[0]
    assert check == "mine_error" or report.checks[check].startswith(f"{count} row(s)")
    assert not any(value in f"{report}{caplog.text}" for value in ("secret", "example.com"))
    assert (len(rows(store, f"failed.{check}")), len(rows(store, "derived.mine"))) == (count, 1)

    deliver(store, [login(5, "bob@example.com") | usual], "2026-04-04T00")
    assert run(store, mine)["mine"].checks == dict.fromkeys(mine.outputs[0].check_names)
    assert f"failed.{check}" not in store.catalogue()


def test_what_is_known_and_has_not_arrived_is_null_or_empty(store, tmp_path):
    deliver(store, [login() | {"duration": None}])
    put(store, "snapshots.users", [{"luid": "u1"}])
    sql = f"""SELECT isError, duration, users.login_at, (SELECT count(valid_to) FROM history.flows) AS flows
        FROM {LOG} JOIN snapshots.users AS users ON luid = actorUserLuid"""
    warnings = run(store, model(tmp_path, "kind: full", sql))["mine"].warnings
    assert warnings == ["snapshots.users lacks 'login_at': read as null."]
    assert list(store.catalogue()["derived.mine"].schema.values()) == [
        "bool",
        "bigint",
        "timestamp",
        "bigint",
    ]
    flags = "--storage-path", store.backend.location
    assert (
        query(sql, *flags)
        == rows(store, "derived.mine")
        == [{"isError": None, "duration": None, "login_at": None, "flows": 0}]
    )
    with open_session(store) as session:
        assert session.table(sql).schema.field("isError").type == "bool"
    assert query(f"SELECT typeof(isError) AS type FROM {LOG}", *flags) == [{"type": "BOOLEAN"}]
    assert "isEror" in cli("query", f"SELECT isEror FROM {LOG}", *flags, status=2).stderr
    assert "There is no table" in cli("query", "FROM snapshots.flowers", *flags, status=2).stderr


@pytest.mark.parametrize("restored", [False, True])
def test_a_lost_input_is_no_deletion(store, tmp_path, restored):
    mine, log = model(tmp_path, BY_DAY, DAILY), store.backend.root / "transform"
    deliver(store, [login(0)], "2026-03-30T00")
    shutil.copytree(log, tmp_path / "backup")
    deliver(store, [login(1)], "2026-03-31T00")
    run(store, mine)
    shutil.rmtree(log)
    if restored:
        shutil.copytree(tmp_path / "backup", log)
    assert "verify --repair" in run(store, mine)["mine"].missing[0]
    assert len(rows(store, "derived.mine")) == 2

    destroy_model(store, mine)
    run(store, mine)
    assert len(rows(store, "derived.mine")) == restored


@pytest.mark.parametrize("folder", ["derived/mine", "derived/_keys"])
def test_one_run_mends_damage(store, tmp_path, folder):
    mine = model(tmp_path, BY_USER, PEOPLE)
    deliver(store, [login(), login(user="u2")])
    run(store, mine)
    store.backend.delete(
        e.key for e in list(store.backend.walk(f"models/{folder}")) if e.key.endswith(".part")
    )
    deliver(store, [login()], "2026-06-01T01")
    run(store, mine)
    assert rows(store, "derived.mine", "person", "events") == [("u1", 2), ("u2", 1)]


@pytest.mark.parametrize("source", ["tableau", "snowplow"])
def test_a_changed_outside_input_builds_a_staged_module_again_and_not_its_model(store, tmp_path, source):
    (tmp_path / "mine.sql").write_text("""
        SELECT page_view_id, label, (SELECT count(*) FROM events_staged, sessions_staged,
            sessions_userid_manifest_staged) AS n FROM page_views_staged, ingest.labels""")
    staged = "page_views_staged, events_staged, sessions_staged, sessions_userid_manifest_staged"
    mine = {"name": "mine", "sql": str(tmp_path / "mine.sql"), "key": "page_view_id"}
    modules = [mine | {"reads": f"{staged}, ingest.labels"}]
    deliver(store, [opening(at(0)), opening(at(1))])
    path = write_csv(tmp_path / "e.csv", [view("a", at(0)), view("b", at(1))])
    web = (
        web_model(path, custom_modules=modules)
        if source == "snowplow"
        else tableau_model(custom_modules=modules)
    )
    put(store, "ingest.labels", [{"label": "old"}])
    run(store, web)
    assert not reasons(store, web, Settings())
    put(store, "ingest.labels", [{"label": "new"}])
    assert list(reasons(store, web, Settings())) == ["models/mine"]
    assert not run(store, web)["datamodel_metadata"].counts["batches"]
    assert not reasons(store, web, Settings())
    store.dataset("ingest/labels").drop()
    assert "ingest.labels has lost rows" in run(store, web)["mine"].missing[0]
    assert rows(store, "derived.mine", "label", "n") == [("new", 2), ("new", 2)]


@pytest.mark.long
def test_a_released_copy_of_the_shipped_model_still_runs(store):
    released = ModelMapping.read(
        Path(__file__).parents[1] / "stored_formats/model_mappings_1/tableau_usage.yaml"
    )
    assert {each.asset_key for each in released.outputs} < {
        each.asset_key for each in shipped_model().outputs
    }
    fill(store)
    answers = []
    for each in (released, shipped_model()):
        run(store, each)
        users = rows(store, "derived.user_activity")
        answers.append((users, rows(store, "derived.content_usage", "content_luid", "status", "accesses")))
    assert answers[0] == answers[1]


def test_the_command_runs_models_in_the_order_of_their_inputs(store, tmp_path):
    folder = tmp_path / "mappings" / "models"
    model(folder, "kind: full", "SELECT sum(events) AS total FROM derived.b", "a")
    model(folder, "kind: full", "SELECT count(*) AS events FROM derived.base_events", "b")
    (folder / "c.yaml").write_text("model_name: usage\nsource: {type: tableau}")
    deliver(store, [login(), login()])
    flags = "--storage-path", store.backend.location, "--mappings-dir", folder.parent
    cli("model", *flags)
    assert query("FROM derived.a", *flags) == [{"total": 2}]
    assert "Drop derived.a?" in cli("model", "-m", folder / "a.yaml", "--destroy", *flags, input="y\n").output
    assert "derived.a" not in store.catalogue()


def test_a_test_may_read_the_model_s_data_files(store, tmp_path):
    (tmp_path / "people.csv").write_text("person\nu1\n")
    test = "tests: {known: FROM this ANTI JOIN people USING (person)}"
    mapping = model(tmp_path, f"kind: full\ndata_files: {{people: people.csv}}\n{test}", PEOPLE)
    deliver(store, [login()])
    assert run(store, mapping)["mine"].checks == {"mine_known": None}
    deliver(store, [login(), login(user="u2")])
    assert "mine_known found 1 row" in run(store, mapping, fails=True)["mine"].errors[0]
