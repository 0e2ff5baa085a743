"""What Dagster's event log says of this code location's runs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

import dagster as dg

from platform_data_assets.defs.metadata import MISSING_FILES
from platform_data_assets.defs.partitions import Partitions
from platform_data_assets.hours import now

Status, Event = dg.DagsterRunStatus, dg.DagsterEventType
BACKFILL = "dagster/backfill"
ENDED = [Status.SUCCESS, Status.FAILURE]
_UNDER_WAY = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED]
_PRESUMED_DEAD = timedelta(hours=2)


@dataclass
class Outcome:
    """The assets of one run."""

    planned: set[dg.AssetKey] = field(default_factory=set)
    tried: set[dg.AssetKey] = field(default_factory=set)
    """Those whose step started. The others lie behind a step that failed."""
    partitions: dict[dg.AssetKey, set[str]] = field(default_factory=dict)
    """Those that gained data, whole or in part."""
    lacking: dict[dg.AssetKey, set[str]] = field(default_factory=dict)
    """Those of them that were seen to lack files."""
    has_news: bool = False
    """Whether any asset gained anything."""


def outcome_of(instance: dg.DagsterInstance, run_id: str) -> Outcome:
    kinds = {
        Event.ASSET_MATERIALIZATION_PLANNED,
        Event.STEP_START,
        Event.ASSET_MATERIALIZATION,
        Event.ASSET_OBSERVATION,
    }
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=kinds)]
    started = {event.step_key for event in events if event.is_step_start}
    outcome = Outcome()
    for event in events:
        if (key := event.asset_key) is None:
            continue
        if event.is_asset_materialization_planned:
            outcome.planned.add(key)
            outcome.tried.update([key] if event.step_key in started else [])
            continue
        outcome.has_news = True
        if event.partition:
            outcome.partitions.setdefault(key, set()).add(event.partition)
            if event.is_asset_observation and _lacks_files(event):
                outcome.lacking.setdefault(key, set()).add(event.partition)
    return outcome


def _lacks_files(event: dg.DagsterEvent) -> bool:
    missing = event.asset_observation_data.asset_observation.metadata.get(MISSING_FILES)
    return bool(missing and missing.value)


def run_under_way(instance: dg.DagsterInstance, keys: Collection[dg.AssetKey]) -> str | None:
    """Names a run that is building, or waits to build, any of these assets."""
    # A run whose process was killed stays `STARTED` unless run monitoring is on.
    recent = dg.RunsFilter(statuses=_UNDER_WAY, updated_after=now() - _PRESUMED_DEAD)
    for run in instance.get_runs(recent):
        if not (run.asset_selection or outcome_of(instance, run.run_id).planned).isdisjoint(keys):
            return f"run {run.run_id[:8]}"
    return None


def more_to_come(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str | None:
    """Names the retry that Dagster is about to start for an ended run, or its unfinished backfill."""
    if run.tags.get("dagster/will_retry") == "true" and "dagster/auto_retry_run_id" not in run.tags:
        return f"the retry of run {run.run_id[:8]}"
    backfill = instance.get_backfill(name) if (name := run.tags.get(BACKFILL)) else None
    return f"backfill {name}" if backfill and backfill.status.value == "REQUESTED" else None


def shown_as(
    instance: dg.DagsterInstance,
    status: str,
    asset: dg.AssetKey,
    keys: Collection[str],
    partitions: Partitions,
) -> set[str]:
    """Those of the partitions that the UI shows as `MATERIALIZED`, or as `FAILED`."""
    found = instance.get_status_by_partition(asset, list(keys), partitions.definition) if keys else None
    return {key for key, each in (found or {}).items() if each and each.value == status}
