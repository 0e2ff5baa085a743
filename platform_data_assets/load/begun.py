"""A closed draft of a Hyper file, which holds some or all of a load's tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from platform_data_assets.load.job import Job
from platform_data_assets.load.plan import Plan
from platform_data_assets.load.state import TargetState


@dataclass
class Begun:
    base: TargetState
    """The state of the file that it was made from."""
    path: Path
    state: TargetState
    plans: list[Plan]
    unsampled: bool
    """Whether it still needs `hyper_draft.sample`."""

    def suits(self, state: TargetState, jobs: Sequence[Job]) -> bool:
        """Whether a load of these jobs would have come the same way."""
        sourced = {job.table.name for job in jobs if job.source}
        return state == self.base and all(plan.job.table.name in sourced for plan in self.plans)

    def hand_over(self, jobs: Sequence[Job]) -> list[Plan]:
        """Its plans as those of `jobs`, whose reports get its notes."""
        by_name = {job.table.name: job for job in jobs}
        for plan in self.plans:
            found, report = plan.job.report, by_name[plan.job.table.name].report
            for notice in found.notices:
                report.notice(notice)
            for warning in found.warnings:
                report.warn(warning)
            report.checks |= {name: text for name, text in found.checks.items() if text}
        return [replace(plan, job=by_name[plan.job.table.name]) for plan in self.plans]
