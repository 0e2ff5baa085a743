"""Every setting. A flag beats the environment, which beats `.env`, then `--config`, then the default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, DotEnvSettingsSource, EnvSettingsSource, SettingsConfigDict

from platform_data_assets.config.dagster_settings import DagsterSettings
from platform_data_assets.config.extract_settings import ExtractSettings
from platform_data_assets.config.publish_settings import PublishSettings
from platform_data_assets.config.yaml_file import explain
from platform_data_assets.errors import ConfigError

ENV_PREFIX = "PLATFORM_DATA_"


class Settings(BaseSettings, ExtractSettings, PublishSettings, DagsterSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    config: Path | None = None
    storage_path: Path = Path("platform_data")
    storage_config: Path | None = None
    mappings_dir: Path | None = None
    endpoints: Path | None = None
    log_dir: Path | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    log_retention_days: int = Field(default=60, ge=0)

    @classmethod
    def load(cls, flags: Mapping[str, Any] | None = None) -> Self:
        """Settings from every source. A flag that is None was not given."""
        given = {name: value for name, value in (flags or {}).items() if value is not None}
        try:
            return cls(**{**DotEnvSettingsSource(cls)(), **EnvSettingsSource(cls)(), **given})
        except ValidationError as error:
            location, cause = explain(error.errors()[0])
            name = str(location[0])
            raise ConfigError(f"--{name.replace('_', '-')} ({ENV_PREFIX}{name.upper()}): {cause}") from None
