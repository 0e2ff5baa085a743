"""`platform-data run`"""

import click

from platform_data_assets.cli.options import EPILOG, accepting_retired_flags, with_settings
from platform_data_assets.cli.running import running
from platform_data_assets.config.extract_settings import ExtractSettings
from platform_data_assets.config.publish_settings import PublishSettings
from platform_data_assets.config.settings import Settings


@click.command(epilog=EPILOG)
@with_settings(ExtractSettings, "endpoints", PublishSettings)
@accepting_retired_flags
def command(settings: Settings) -> None:
    """Extract, transform, ingest, model, load and publish.

    Runs the Dagster assets in this process, with no daemon. Only what is new is fetched and built, so it
    is safe to run at any time, and again after any failure.
    """
    from platform_data_assets.cli import stages

    project = stages.checked_project(settings)
    with running("run", settings) as run:
        stages.run_everything(run, project)
