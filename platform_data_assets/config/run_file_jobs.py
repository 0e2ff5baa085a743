"""The jobs and destinations of a run.yml."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from platform_data_assets.config.entities import REFERENCE_LISTS
from platform_data_assets.config.fields import CommaList, UtcTime
from platform_data_assets.config.publish import PublishConfig
from platform_data_assets.config.settings import Settings
from platform_data_assets.config.yaml_file import Model, WrongKey
from platform_data_assets.errors import choices

_NO_SITES = {"site_ids": (), "site_uris": ("None",)}
_DATASETS = {"event_logs": "activitylog", "snapshots": "snapshots", "reference": "activitylog"}


class RunBlock(Model):
    """In a run.yml an empty text means that the key is not set."""

    @model_validator(mode="before")
    @classmethod
    def _empty_text_is_unset(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v != ""} if isinstance(data, dict) else data


class Tuning(RunBlock):
    wait_time_seconds: float | None = Field(default=None, ge=0)
    page_size: int | None = Field(default=None, ge=1)
    download_threads: int | None = Field(default=None, ge=1, le=256)
    overwrite: bool | None = None
    # Accepted for the files of Tableau's loader. Here these follow from the API's own limits.
    presigned_url_batch_size: int | None = None
    presigned_url_timeout_seconds: float | None = None
    max_chunk_hours: int | None = None
    api_retry_max_total_wait_seconds: float | None = None
    post_timeout_max_total_wait_seconds: float | None = None
    download_retry_attempts: int | None = None

    @property
    def without_effect(self) -> list[str]:
        applied = ("wait_time_seconds", "page_size", "download_threads", "overwrite")
        return [key for key, value in self if value is not None and key not in applied]


class ExtractionJob(RunBlock):
    data: Literal["event_logs", "snapshots", "reference"]
    scope: Literal["site", "tenant"] = "site"
    sites: CommaList = ("all",)
    start_time: UtcTime | None = None
    end_time: UtcTime | None = None
    lookback_days: float | None = Field(default=None, gt=0)
    event_types: CommaList = ()
    entity_types: CommaList = ()
    selection: Literal["latest", "all"] | None = None
    cadence: Literal["hourly", "daily"] | None = None
    lookback_intervals: int | None = Field(default=None, ge=1)
    gap_action: Literal["warn", "error", "ignore"] | None = None
    entities: CommaList = ()
    folder_layout: Literal["date-first", "schema-first"] | None = None
    tuning: Tuning = Tuning()

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.start_time and self.end_time and self.start_time >= self.end_time:
            raise WrongKey(["end_time"], "this must be after `start_time`.")
        for position, name in enumerate(self.entities):
            if name not in REFERENCE_LISTS:
                raise WrongKey(
                    ["entities", position], f"'{name}' is not valid. {choices(name, REFERENCE_LISTS)}"
                )
        return self

    def applied_to(self, settings: Settings) -> Settings | None:
        """The settings of this job alone. None if `--dataset` rules the job out."""
        dataset = _DATASETS[self.data]
        if self.data != "reference" and settings.dataset not in ("both", dataset):
            return None
        every_site = [site.lower() for site in self.sites] == ["all"]
        wishes = {
            "site_uris": None if every_site or "site_ids" in settings.overrides else self.sites,
            "start_time": self.start_time,
            "end_time": self.end_time,
            "lookback_days": self.lookback_days,
            "event_type": self.event_types,
            "entity_type": self.entity_types,
            "snapshot_selection": self.selection,
            "snapshot_cadence": self.cadence,
            "snapshot_lookback_intervals": self.lookback_intervals,
            "snapshot_gap_action": self.gap_action,
            "reference_entities": self.entities or None,
            "extract_path_layout": self.folder_layout,
            "wait_time": self.tuning.wait_time_seconds,
            "page_size": self.tuning.page_size,
            "download_threads": self.tuning.download_threads,
            "overwrite": self.tuning.overwrite,
            "retrieve_tenant_logs": self.scope == "tenant" and self.data == "event_logs",
            "allow_tenant_snapshots": self.scope == "tenant" and self.data == "snapshots",
        }
        values: dict[str, object] = {
            k: v for k, v in wishes.items() if v is not None and k not in settings.overrides
        }
        values["dataset"] = dataset
        if self.data == "reference":
            values.update(_NO_SITES, retrieve_tenant_logs=False)
        else:
            values.update(_NO_SITES if self.scope == "tenant" else {}, reference_entities=())
        return settings.model_copy(update=values)


class TransformJob(RunBlock):
    mapping: str


class LoadJob(RunBlock):
    mapping: str
    destination: str | None = None
    name: str | None = None
    description: str | None = None


class Destination(PublishConfig):
    type: Literal["tableau"] = "tableau"

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        if not self.server_url:
            raise WrongKey(["server_url"], "this key is required.")
        return self

    def over(self, block: PublishConfig | None, job: LoadJob) -> PublishConfig:
        """A mapping's own `publish` block, sent here instead."""
        sign_in = {"server_url", "site", "token_name", "token_secret", "jwt"}
        mine = {key: getattr(self, key) for key in (self.model_fields_set | sign_in) - {"type"}}
        named = job.model_dump(include={"name", "description"}, exclude_none=True)
        return (block or PublishConfig()).model_copy(update=mine | named)
