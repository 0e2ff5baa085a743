"""`platform-data load`"""

import click

from platform_data_assets.cli.options import EPILOG, accepting_retired_flags, with_settings
from platform_data_assets.cli.running import running
from platform_data_assets.config.publish_settings import PublishSettings
from platform_data_assets.config.settings import Settings
from platform_data_assets.errors import ConfigError


@click.command(epilog=f"With --ensure-upstream, every flag of `extract` applies too. {EPILOG}")
@with_settings("loader_mapping", "ensure_upstream", "target", "mode", PublishSettings)
@accepting_retired_flags
def command(settings: Settings) -> None:
    """Load tables into Hyper or a database, then publish.

    Only what changed is written, and only that is sent to Tableau.
    """
    from platform_data_assets.cli import stages
    from platform_data_assets.config.project import Project
    from platform_data_assets.config.project_upstream import Upstream

    project = Project(settings)
    if not project.loaders:
        raise ConfigError(
            f"{project.mappings_dir / 'loader'} has no mapping, so there is nothing to load. "
            "Add one, or name one with --loader-mapping."
        )
    project.check_loaders()
    upstream = Upstream.of(project) if settings.ensure_upstream else None
    with running("load", settings) as run:
        if upstream:
            stages.build_upstream(run, project, upstream)
        stages.load(run, project)
