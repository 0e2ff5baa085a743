"""The jobs. Each has partitioned assets only, or none: a range run logs every partition of every asset."""

from typing import Any

import dagster as dg

from platform_data_assets.defs.blueprint import STAGES, Blueprint, key_of
from platform_data_assets.defs.extract_assets import REFERENCE, SNAPSHOTS
from platform_data_assets.defs.graph import Graph

Jobs = dict[str, Any]
"""By name. Dagster does not export the type of a job that is not resolved yet."""


def build_jobs(plan: Blueprint, graph: Graph) -> Jobs:
    jobs = plan.project.ingestion_jobs
    selections = {
        "activity_logs": ({graph.raw_logs, *graph.pipelines}, "Downloads and transforms activity logs."),
        "transform_logs": (graph.pipelines, "Transforms the logs that are stored. Makes no request."),
        "snapshots": ({key_of(SNAPSHOTS)}, "Downloads snapshots."),
        "reference_lists": ({key_of(REFERENCE)}, "Downloads the lists of sites and users."),
        "ingestion": ({key_of(job.asset_key) for job in jobs}, "Runs ingestion jobs."),
        "load_tables": (graph.tables, "Builds snapshot tables and models, then loads and publishes."),
    }
    built: Jobs = {
        name: dg.define_asset_job(name, dg.AssetSelection.assets(*keys), description=description)
        for name, (keys, description) in selections.items()
        if keys
    }
    if plan.project.settings.raw_retention_days is not None:
        built["prune"] = _prune_job
    return built


@dg.op(name="prune_raw_files", required_resource_keys={STAGES})
def _prune(context: dg.OpExecutionContext) -> None:
    [report] = getattr(context.resources, STAGES).prune()
    for warning in report.warnings:
        context.log.warning(warning)
    context.add_output_metadata(dict(report.counts))
    if report.errors:
        raise dg.Failure("\n".join(report.errors))


@dg.job(name="prune", description="Removes raw files past PLATFORM_DATA_RAW_RETENTION_DAYS.")
def _prune_job() -> None:
    _prune()
