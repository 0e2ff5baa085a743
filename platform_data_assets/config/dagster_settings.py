"""Settings of the Dagster code location."""

from typing import Literal

from pydantic import BaseModel, SecretStr


class DagsterSettings(BaseModel):
    partitions: Literal["hourly", "daily"] = "hourly"
    failure_webhook: SecretStr | None = None
    previews: bool = False
