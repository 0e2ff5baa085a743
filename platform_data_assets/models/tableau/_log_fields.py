"""The fields that the model takes from the log, and the queries that read them."""

from collections.abc import Sequence

from platform_data_assets.hours import hour_start
from platform_data_assets.models._datasets import with_nulls
from platform_data_assets.storage._datasets.manifest import Part
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage.schema import BIGINT, BOOL, DOUBLE, NULL, TEXT, TIMESTAMP, distinct_names
from platform_data_assets.storage.sql import ROW_NUMBER, select

_TEXT_FIELDS = """eventType siteLuid siteName actorUserLuid initiatingUserLuid username licensingRoleName
    eventOutcome eventOutcomeReason sessionId endpointName name viewLuid viewName workbookLuid
    workbookName datasourceLuid jobLuid jobId jobType eventState notes objType objLuid objName projectName
    status args actorUserId initiatingUserId initiatingUserEmail impersonatedUserId siteId
    sourceIp ipAddress initiatingUserIpAddress flowLuid projectLuid ownerLuid objOwnerLuid objectType
    objectLuid contentType contentLuid contentId contentName tokenId tokenName refreshTokenGuid
    userLuid userId userName email targetUserLuid targetUserId forUserName patUserId sessionUserId
    groupLuid groupId groupID groupName groupSetLuid groupSetId authorizableType templateType
    permissionType granteeType granteeLuid granteeId granteeName granteeValue capabilityId capabilityValue
    groupOperation groupSetOperation userOperation projectOperation siteRole oldRole newRole
    oldOwnerLuid oldOwnerName newOwnerLuid newOwnerName oldContainerLuid newContainerLuid
    sourceProjectLuid sourceProjectName destinationProjectLuid destinationProjectName"""
_FIELDS = {
    **dict.fromkeys(_TEXT_FIELDS.split(), TEXT),
    "eventTime": TIMESTAMP,
    "eventInitiatedTime": TIMESTAMP,
    "duration": DOUBLE,
    "siteRoleId": BIGINT,
    "isError": BOOL,
    "isFailure": BOOL,
}
COLUMNS = _FIELDS | {"event_id": BIGINT, "delivery_hour": TIMESTAMP}
_ROWS_AN_HOUR = 1 << 32


def log_queries(view: DatasetView | None, hours: Sequence[str]) -> list[str]:
    """One for each mix of types. A time or a number stays as it is stored, unless that is text."""
    parts = [part for part in view.parts(hours) if part.rows] if view else []
    if not (view and parts):
        return [with_nulls(dict(zip(distinct_names(COLUMNS).values(), COLUMNS.values(), strict=True)))]
    first_ids, rows_before = {}, dict.fromkeys(hours, 0)
    alike: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        hour_number = int(hour_start(part.partition).timestamp()) // 3600
        first_ids[part.key] = hour_number * _ROWS_AN_HOUR + rows_before[part.partition]
        rows_before[part.partition] += part.rows
        kinds = (
            kind if stored in (kind, NULL) or (stored, kind) == (BIGINT, DOUBLE) else TEXT
            for name, kind in _FIELDS.items()
            for stored in [part.schema.get(name, NULL)]
        )
        alike.setdefault(tuple(kinds), []).append(part)
    return [
        f"SELECT * EXCLUDE ({ROW_NUMBER}), {ROW_NUMBER} AS event_id, "
        f"make_timestamp(event_id // {_ROWS_AN_HOUR} * 3600000000) AS delivery_hour "
        f"FROM ({select(view, group, dict(zip(_FIELDS, kinds, strict=True)), numbered_from=first_ids)})"
        for kinds, group in alike.items()
    ]
