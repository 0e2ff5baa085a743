"""Settings of the extract stage."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr

from platform_data_assets.config.fields import CommaList, UtcTime


class ExtractSettings(BaseModel):
    api_url: str = "https://cloudmanager.tableau.com"
    pat_name: str | None = None
    pat_secret_ref: SecretStr | None = None
    jwt_ref: SecretStr | None = None
    start_time: UtcTime | None = None
    end_time: UtcTime | None = None
    lookback_days: float = Field(default=2, gt=0)
    site_ids: CommaList = ()
    site_uris: CommaList = ()
    dataset: Literal["activitylog", "snapshots", "both"] = "both"
    event_type: CommaList = ()
    entity_type: CommaList = ()
    reference_entities: CommaList = ("tenant_sites", "tenant_users")
    retrieve_tenant_logs: bool = False
    allow_tenant_snapshots: bool = False
    snapshot_selection: Literal["latest", "all"] = "latest"
    snapshot_cadence: Literal["hourly", "daily"] = "hourly"
    snapshot_lookback_intervals: int = Field(default=4, ge=1)
    snapshot_gap_action: Literal["warn", "error", "ignore"] = "warn"
    extract_path_layout: Literal["date-first", "schema-first"] | None = None
    download_threads: int = Field(default=16, ge=1, le=256)
    page_size: int = Field(default=1000, ge=1)
    wait_time: float = Field(default=5, ge=0)
    overwrite: bool = False
