"""Settings that name a Tableau destination, or override the one in a loader mapping."""

from typing import Literal

from pydantic import BaseModel, SecretStr


class PublishSettings(BaseModel):
    tableau_server_url: str | None = None
    tableau_site: str | None = None
    tableau_token_name: str | None = None
    tableau_token_secret_ref: SecretStr | None = None
    tableau_jwt_ref: SecretStr | None = None
    tableau_project: str | None = None
    tableau_datasource_name: str | None = None
    publish_mode: Literal["upsert", "hyper_update", "overwrite"] | None = None
