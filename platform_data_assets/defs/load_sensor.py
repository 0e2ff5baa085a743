"""The sensor that carries whatever changed through to the tables, whoever started the run.

It also takes up the steps that a failed run never reached, so that one failure stays one failure.
"""

import json
import time
from collections.abc import Iterable

import dagster as dg

from platform_data_assets.defs import runs
from platform_data_assets.defs.backlog import Backlog
from platform_data_assets.defs.blueprint import key_of
from platform_data_assets.defs.extract_assets import LOGS
from platform_data_assets.defs.graph import Graph
from platform_data_assets.defs.jobs import Jobs
from platform_data_assets.defs.partitions import Partitions

FOLLOW_UP = "platform_data/follow_up"
"""The tag of a run over partitions that an earlier run left unfinished."""
LONGEST_WAIT = 3 * 3600
"""Seconds for which a long backfill may keep new rows out of the tables."""


def load_sensor(graph: Graph, partitions: Partitions, jobs: Jobs, seconds: int) -> dg.SensorDefinition:
    names = ("load_tables", "transform_logs", "activity_logs", "snapshots")

    @dg.sensor(
        jobs=[jobs[name] for name in names if name in jobs],
        minimum_interval_seconds=min(seconds, 30),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="When runs and backfills have ended, builds, loads and publishes the tables, once.",
    )
    def load_after_changes(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        instance, backlog = context.instance, Backlog(**json.loads(context.cursor or "{}"))
        # Asked before the reading, so that a run which ends in between is seen by one of the two.
        under_way = runs.run_under_way(instance, graph.keys)
        backlog.read(instance, graph)
        awaited = backlog.awaited(instance) or under_way
        requests, reason = [], "Nothing has changed since the last load."
        backlog.behind_since = None if backlog.is_empty else backlog.behind_since or time.time()
        if backlog.behind_since and awaited and time.time() - backlog.behind_since < LONGEST_WAIT:
            reason = f"Waiting for {awaited} to end, so as to load once."
        else:
            requests = _unfinished(backlog, partitions, instance) or _load(backlog, graph)
        return dg.SensorResult(requests, None if requests else reason, json.dumps(vars(backlog)))

    return load_after_changes


def _unfinished(
    backlog: Backlog, partitions: Partitions, instance: dg.DagsterInstance
) -> list[dg.RunRequest]:
    def ranges(job: str, keys: Iterable[str]) -> list[dg.RunRequest]:
        return [dg.RunRequest(job_name=job, tags={**t, FOLLOW_UP: "true"}) for t in partitions.ranges(keys)]

    requests = ranges("transform_logs", filter(partitions.is_key, backlog.partitions))
    for name, keys in backlog.lacking.items():
        # A late file that cannot be had leaves its hour shown as done, until a run of that very hour fails.
        done = runs.shown_as(
            instance, "MATERIALIZED", key_of(name), [*filter(partitions.is_key, keys)], partitions
        )
        requests += ranges("activity_logs" if name == LOGS else "snapshots", done)
    backlog.partitions, backlog.lacking = {}, {}
    return requests


def _load(backlog: Backlog, graph: Graph) -> list[dg.RunRequest]:
    keys = graph.tables & set(map(key_of, backlog.tables))
    selection = None if backlog.has_new_input else sorted(keys)
    backlog.tables, backlog.has_new_input, backlog.behind_since = {}, False, None
    return [dg.RunRequest(job_name="load_tables", asset_selection=selection)] if keys else []
