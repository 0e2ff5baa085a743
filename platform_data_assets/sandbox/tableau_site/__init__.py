"""A made-up Tableau site on loopback, which tableauserverclient can publish to."""

from platform_data_assets.sandbox.tableau_site.faults import SiteFaults
from platform_data_assets.sandbox.tableau_site.server import TableauSite

__all__ = ["SiteFaults", "TableauSite"]
