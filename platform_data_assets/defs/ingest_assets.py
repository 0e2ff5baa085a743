"""`ingest/<job>`, with an external asset for each source."""

import dagster as dg

from platform_data_assets.config.endpoints import STORE
from platform_data_assets.config.ingestion import IngestionJob
from platform_data_assets.config.secrets import redact
from platform_data_assets.defs import checks, metadata
from platform_data_assets.defs.blueprint import Blueprint, identifier
from platform_data_assets.defs.step import Events, Step


class IngestConfig(dg.Config):
    params: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """Values for the job's `${name}` placeholders."""


def ingest_assets(plan: Blueprint) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    jobs = plan.project.ingestion_jobs
    return [*(_source(job) for job in jobs), *(_ingest(plan, job) for job in jobs)]


def _source(job: IngestionJob) -> dg.AssetSpec:
    return dg.AssetSpec(
        ["sources", identifier(job.source.endpoint), job.name],
        description=redact(f"{job.source_name}, which the job {job.name} reads."),
        group_name="ingest",
    )


def _upstream(plan: Blueprint, job: IngestionJob) -> list[dg.AssetKey]:
    """The jobs that write a table which this one reads, and the store's tables that it reads."""
    writers = {other.target_name.lower(): other.table for other in plan.project.ingestion_jobs}
    tables = (writers.get(name.lower(), name.removeprefix(f"{STORE}.")) for name in job.dependencies)
    return plan.upstream(table for table in tables if table != job.table)


def _ingest(plan: Blueprint, job: IngestionJob) -> dg.AssetsDefinition:
    source, in_store = _source(job).key, job.target.endpoint == STORE
    spec = plan.spec(
        job.asset_key,
        job.asset_key if in_store else None,
        {
            "dagster/table_name": job.table if in_store else job.target_name,
            **metadata.columns(job.declared_schema),
            **metadata.lineage([source], job.lineage),
        },
        deps=[source, *_upstream(plan, job)],
        description=redact(job.description),
        tags=job.tags,
        kinds={"duckdb", "parquet" if in_store else "sql"},
    )

    @plan.step(f"ingest_{job.name}", [spec], checks.specs(spec.key, job.check_names), pool=job.asset_key)
    def ingest(context: dg.AssetExecutionContext, config: IngestConfig) -> Events:
        step = Step(context, plan)
        yield from step.results([job.asset_key], step.stages.ingest(job, config.params))

    return ingest
