"""Tries a destination without writing to it."""

from contextlib import closing
from pathlib import Path

from platform_data_assets.config.publish import PublishConfig
from platform_data_assets.load.publish.connection import Connection
from platform_data_assets.load.publish.site import Site
from platform_data_assets.load.publish.tdsx import Tds


def check_destination(config: PublishConfig, beside: Path | None = None) -> str:
    """Read the .tds, sign in and look for the data source. Says what a publish would find, or raises."""
    if config.tds_path:
        Tds.read(config.tds_path, beside)
    with closing(Connection(config)) as connection:
        site = Site(connection, config)
        if site.project_id is None:
            found = "the project will be created"
        elif config.per_table:
            found = "the project exists"
        else:
            found = f"'{config.name}' {'exists' if site.find(config.name) else 'will be created'}"
    return f"Signed in to {config.address}; {found}."
