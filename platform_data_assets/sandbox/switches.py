"""What a made-up tenant holds, and each side of what nobody has confirmed about the real API."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TenantSpec:
    """What a tenant delivers. The same plan always gives the same bytes."""

    seed: int = 0
    sites: int = 2
    """Active sites. A suspended one comes on top."""
    users: int = 24
    """In each site."""
    workbooks: int = 10
    hours: int = 3
    """Whole hours delivered before `end`."""
    end: datetime | None = None
    """The start of the current hour, unless given."""
    live: bool = False
    """Go on delivering as the real clock moves."""
    events_per_hour: int = 30
    """In each site."""
    tenant_events_per_hour: int = 2
    snapshot_hours: int = 14 * 24
    """Only this many of the last `hours` have snapshots; 0 for none at all."""
    snapshot_every: int = 1
    """Hours between snapshots, counted back from the last hour before `end`."""
    snapshot_parts: int = 2
    edition: Literal["enterprise", "standard"] = "enterprise"

    impersonations: float = 0
    """The share of visits that an administrator makes as another user."""
    late_events: float = 0
    """The share of events that are delivered up to a day and a half after they happened."""
    late_files: float = 0
    """The share of files that become available one to three hours after the hour in their path."""
    broken_lines: float = 0
    """The share of log files with one more line, which is no event."""
    gzip: float = 0
    """The share of log files that are compressed, whatever their ending."""
    envelope: Literal["flat", "metadata-inside", "metadata-beside"] = "flat"
    file_ending: str = ".txt"
    tenant_log_prefix: str = "tenantId={tenant}"
    success_markers: bool = False
    """Put an empty `_SUCCESS` file beside the parts of each snapshot."""
    parquet_types: Literal["plain", "logical", "text"] = "plain"
    """UUIDs, times and JSON: as text, timestamps and text; as UUID, INT96 and JSON; or all as text."""
    delay: timedelta = timedelta(0)
    """Each hour has the events and changes that a tenant with no delay has this much earlier."""


@dataclass(kw_only=True)
class Contract:
    """How the API behaves. It may be changed while the sandbox runs."""

    single_session: bool = True
    """A sign-in ends the earlier sessions."""
    session_seconds: float = 4 * 3600
    idle_seconds: float = 30 * 60
    session_calls: int | None = None
    """A session also ends after this many calls."""
    url_seconds: float = 600
    start_inclusive: bool = True
    end_inclusive: bool = False
    lists_by: Literal["availability", "path"] = "availability"
    """Whether a late file is listed at the time it came, or within the hour of its path."""
    page_limit: int = 1000
    over_page_limit: Literal["shorten", "refuse"] = "shorten"
    reference_token: Literal["pageToken", "nextPageToken", "pageNumber"] = "pageToken"
    empty_pages: bool = True
    """An empty page with a token comes before every page after the first."""
    last_page: Literal["no-token", "empty-page", "empty-body", "repeated-token"] = "no-token"
    file_details: bool = False
    """List `size` and `lastModified` beside `path`."""
    sign_limit: int = 100
    etag: Literal["md5", "opaque", "none"] = "md5"
    conditional_downloads: bool = True
    """A download whose `If-None-Match` is the file's ETag gets 304."""
    standard_snapshots: Literal["forbidden", "empty"] = "forbidden"
    tenant_snapshots: bool = False
    """Whether the tenant itself has a list of snapshots. No document names one."""
    early_start: Literal["refuse", "empty", "shorten"] = "refuse"
    """What a list of snapshots gives that starts more than 14 days back."""
    limits_log_start: bool = False
    """The same goes for a list of logs that starts before the oldest day that the edition keeps."""
    snapshot_scope: str = "tableau:tcm_sites_snapshots:read"
    """The scope that a JWT needs for snapshots. The real one is not known."""
    missing_scope_status: Literal[401, 403] = 403
    date_header: bool = True
