"""The `target` block of a loader mapping."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field, SecretStr

from platform_data_assets.config.publish import PublishConfig
from platform_data_assets.config.yaml_file import Model

STORAGE_PATH = "{storage_path}"


class HyperTarget(Model):
    type: Literal["hyper"] = "hyper"
    hyper_path: str = Field(min_length=1)
    publish: PublishConfig | None = None


class DuckDBTarget(Model):
    type: Literal["duckdb"] = "duckdb"
    path: str = Field(min_length=1, validation_alias=AliasChoices("path", "duckdb_path", "database"))


class PostgresTarget(Model):
    type: Literal["postgres"] = "postgres"
    url: SecretStr = Field(validation_alias=AliasChoices("url", "url_ref", "dsn"))
    """A URL, or a secret reference to one."""
    password: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("password", "password_ref")
    )


Target = Annotated[HyperTarget | DuckDBTarget | PostgresTarget, Field(discriminator="type")]
