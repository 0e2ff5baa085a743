"""The stages as the commands call them. Each is imported only when it runs, as the libraries load slowly."""

from collections.abc import Collection, Sequence
from pathlib import Path

import click

from platform_data_assets.cli.running import Run, running
from platform_data_assets.config.project import Project
from platform_data_assets.config.project_upstream import Upstream
from platform_data_assets.config.settings import Settings
from platform_data_assets.config.transformer import TransformerMapping


def checked_project(settings: Settings) -> Project:
    project = Project.load(settings)
    project.check_loaders()
    print_warnings(project)
    return project


def print_warnings(project: Project) -> None:
    for warning in project.warnings:
        click.echo(f"Warning: {warning}", err=True)


def run_everything(run: Run, project: Project) -> None:
    from platform_data_assets.defs.runner import run_all

    run.reports += run_all(project, run.store)


def extract(run: Run, jobs: Sequence[Settings], keep_all: Collection[str]) -> None:
    from platform_data_assets.extract.extractor import Extractor

    for settings in jobs:
        with Extractor(run.store, settings, keep_all=keep_all) as extractor:
            for fetch in (extractor.activity_log, extractor.snapshots, extractor.reference):
                run.reports.append(fetch())


def print_listings(settings: Settings, *, sites: bool, events: bool, entities: bool) -> None:
    from platform_data_assets.extract.extractor import Extractor

    with (
        running("extract", settings, writes=False, summary=False) as run,
        Extractor(run.store, settings) as api,
    ):
        lines = []
        if sites:
            lines += [
                f"{site.luid}  {site.status:<9}  {site.content_url}  {site.name}" for site in api.sites()
            ]
        if events:
            lines += api.list_types("activitylog")
        if entities:
            lines += api.list_types("snapshots")
        for line in lines:
            click.echo(line)


def transform(run: Run, mappings: Sequence[TransformerMapping], output: Path | None = None) -> None:
    from platform_data_assets.transform.run import transform_all

    run.reports += transform_all(run.store, mappings, output)


def build_upstream(run: Run, project: Project, upstream: Upstream) -> None:
    from platform_data_assets.ingest.run import run_job
    from platform_data_assets.models.run import run_model

    extract(run, upstream.extractions, project.history_entities)
    transform(run, upstream.transformers)
    for job in upstream.ingestion_jobs:
        with run.failing_alone(job.asset_key):
            run.reports.append(run_job(run.store, job, project.endpoints, {}))
    for model in upstream.models:
        with run.failing_alone(f"models/{model.model_name}"):
            run.reports += run_model(run.store, model, project.settings)


def load(run: Run, project: Project) -> None:
    from platform_data_assets.load.run import load as load_tables

    for mapping in project.loaders:
        run.reports += load_tables(run.store, mapping, project.settings)
