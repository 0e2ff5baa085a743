"""`platform-data run`: every asset, in this process, with no daemon."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from platform_data_assets.config.project import Project
from platform_data_assets.defs.stages import Stages, merged
from platform_data_assets.report import Report
from platform_data_assets.storage.store import Store
from platform_data_assets.transform.ahead import TransformAhead


def run_all(project: Project, store: Store | None = None) -> list[Report]:
    """Bring everything up to date. Raises only what stops every stage, such as a refused sign-in.

    The run is recorded in the instance at DAGSTER_HOME, if that is set.
    """
    store = store or Store.open(project.settings)
    # A second process finds the store by the settings, so it is of no use for any other store.
    is_own = store.backend.location == Store.open(project.settings).backend.location
    ahead = TransformAhead(project.settings, [m for m in project.transformers if m.kind == "logs" and is_own])
    stages = Stages(project, store, stay_signed_in=True, ahead=ahead, loads_follow=True)
    with _loading_dagster():
        from platform_data_assets.defs.in_process import InProcess

        dagster = InProcess(stages, os.environ.get("DAGSTER_HOME"))
    with dagster.instance, stages.session():
        reports = dagster.run()
        if any(report.errors for report in reports) and stages.has_damaged_parts():
            done = frozenset(report.name for report in reports if _has_read_its_source(report))
            reports = _after_mending(reports, dagster.run(without=done), done)
    return reports


def _has_read_its_source(report: Report) -> bool:
    """Mending takes the store alone. A second reading of a database could append its rows twice."""
    stage = report.name.partition("/")[0]
    return stage == "extract" or (stage == "ingest" and not report.errors)


def _after_mending(before: list[Report], after: list[Report], done: frozenset[str]) -> list[Report]:
    """The work of both passes, with the failures of the second."""
    for report in before:
        if report.name not in done:
            report.errors, report.missing, report.checks = [], [], {}
    reports: dict[str, Report] = {}
    for report in (*before, *after):
        reports[report.name] = merged(reports.get(report.name, Report(report.name)), report)
    return list(reports.values())


@contextmanager
def _loading_dagster() -> Iterator[None]:
    """Its import makes objects that all last, so the collector would only go over them again and again."""
    if "platform_data_assets.defs.in_process" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
