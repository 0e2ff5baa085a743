"""The web model on made-up Snowplow events: a full build, and one more hour on a short and a long history."""

import json
from pathlib import Path

import duckdb

from platform_data_assets.models.snowplow.columns import COPIED, TYPES
from tests.benchmarks.measure import Figure, Measured, expect, platform_data

EVENTS = 2_000_000
DAYS = 100
EVENTS_A_PAGE, PAGES_A_SESSION = 5, 4
EVENTS_A_SESSION = EVENTS_A_PAGE * PAGES_A_SESSION
HOURLY_RUNS = 3

# Sessions start evenly over the days. One in three is of a visitor who came before, at any time.
_EVENTS = """
WITH numbered AS (
    SELECT n, n // {per_page} AS page, n // {per_session} AS session,
        if(session % 3 = 0, hash(session) % (session + 1), session) AS visitor,
        TIMESTAMP '2026-01-01'
            + to_microseconds((session * {gap})::BIGINT + n % {per_session} * 12000000) AS "at"
    FROM range({first}, {last}) AS events(n)
)
SELECT
    md5('event' || n) AS event_id, if(n % {per_page} = 0, 'page_view', 'page_ping') AS event_name,
    md5('session' || session) AS domain_sessionid, 1 AS domain_sessionidx,
    md5('visitor' || visitor) AS domain_userid, md5('network' || visitor) AS network_userid,
    "at" AS collector_tstamp, "at" AS derived_tstamp, "at" AS dvce_created_tstamp, "at" AS dvce_sent_tstamp,
    'Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/' || (100 + visitor % 40) AS useragent,
    'https://example.com/articles/' || hash(page) % 5000 AS page_url,
    1280 AS doc_width, 4000 AS doc_height, 1280 AS br_viewwidth, 800 AS br_viewheight,
    0 AS pp_xoffset_max, n % {per_page} * 300 AS pp_yoffset_max,
    '[{{"id":"' || md5('page' || page) || '"}}]' AS contexts_com_snowplowanalytics_snowplow_web_page_1_0_0,
    {copied}
FROM numbered
"""


def write_events(path: Path, first_session: int, last_session: int, sessions_a_day: int) -> None:
    copied = (
        f"'{name} ' || hash(session) % 200 AS {name}" if TYPES[name] == "text" else f"visitor % 90 AS {name}"
        for name in COPIED
    )
    query = _EVENTS.format(
        per_page=EVENTS_A_PAGE,
        per_session=EVENTS_A_SESSION,
        gap=86_400_000_000 // sessions_a_day,
        first=first_session * EVENTS_A_SESSION,
        last=last_session * EVENTS_A_SESSION,
        copied=", ".join(copied),
    )
    with duckdb.connect() as connection:
        connection.sql(query).write_parquet(str(path))


def _history(folder: Path, days: int, sessions_a_day: int) -> tuple[Measured, float]:
    """The full build, and the median seconds of one more hour after it."""
    (folder / "events").mkdir(parents=True)
    (folder / "web.yaml").write_text("model_name: web\nsource: {type: snowplow, path: events}\n")
    sessions = days * sessions_a_day
    write_events(folder / "events" / "history.parquet", 0, sessions, sessions_a_day)
    full = platform_data("model", "--mapping", "web.yaml", cwd=folder)
    seconds = []
    for hour in range(HOURLY_RUNS):
        first, sessions = sessions, sessions + max(sessions_a_day // 24, 1)
        write_events(folder / "events" / f"hour-{hour}.parquet", first, sessions, sessions_a_day)
        seconds.append(platform_data("model", "--mapping", "web.yaml", cwd=folder).seconds)
    query = """SELECT (SELECT count(*) FROM derived.page_views) AS page_views,
        (SELECT count(*) FROM derived.sessions) AS sessions,
        (SELECT sum(sessions) FROM derived.users)::INT AS of_users"""
    found = json.loads(platform_data("query", query, "--format", "json", cwd=folder).stdout)
    wanted = {"page_views": sessions * PAGES_A_SESSION, "sessions": sessions, "of_users": sessions}
    expect("Modelled rows", found, [wanted])
    return full, sorted(seconds)[HOURLY_RUNS // 2]


def run(workdir: Path, scale: float) -> list[Figure]:
    sessions_a_day = max(round(EVENTS * scale / DAYS / EVENTS_A_SESSION), 1)
    full, hour = _history(workdir / "long", DAYS, sessions_a_day)
    _, hour_on_a_tenth = _history(workdir / "short", DAYS // 10, sessions_a_day)
    note = f"{sessions_a_day * DAYS * EVENTS_A_SESSION:,} events over {DAYS} days"
    return [
        Figure("Web model, full build", full.seconds, "s", note=note),
        Figure("Web model, full build, memory", full.peak_mb, "MB", at_most=2000),
        Figure("Web model, one more hour", hour, "s", note="start-up included"),
        Figure("Web model, one more hour, share of the full build", hour / full.seconds, "x", at_most=0.1),
        Figure(
            "Web model, one more hour, on ten times the history", hour / hour_on_a_tenth, "x", at_most=1.5
        ),
    ]
