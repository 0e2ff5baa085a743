"""Plans every table of a load, and holds all of them back when a strict one has drifted."""

from collections.abc import Sequence

from platform_data_assets.load.columns import StrictDrift
from platform_data_assets.load.held import Held
from platform_data_assets.load.job import Job
from platform_data_assets.load.plan import Plan, make_plan
from platform_data_assets.targets.base import SqlTarget


def plan_all(target: SqlTarget, work: Sequence[tuple[Job, Held | None]]) -> list[Plan] | None:
    """The plans of the tables whose sources could be read. None after a strict failure."""
    plans, drifted = [], []
    for job, held in work:
        with job.guarded():
            try:
                plans.append(make_plan(job, target, held))
            except StrictDrift:
                drifted.append(job.table.name)
                raise
    if not drifted:
        return plans
    for plan in plans:
        plan.job.report.miss(f"Not loaded, because the columns of {', '.join(drifted)} changed.")
    return None
