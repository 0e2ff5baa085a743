output_filename: permission_changes
description: Changes to who may see what - permissions, group membership and content owners.
tags: [audit, security]

output:
  partition_by: [deliveryHour]
  schema:
    - {field: eventTime, type: timestamp}
    - {field: eventType, type: string}
    - {field: siteLuid, type: string}
    - {field: actorUserId, type: int64}
    - {field: actorUserLuid, type: string}
    - {field: initiatingUserLuid, type: string}
    - {field: eventOutcome, type: string}
    - {field: eventOutcomeReason, type: string}
    - {field: authorizableType, type: string}
    - {field: capabilityId, type: int64}
    - {field: capabilityValue, type: string}
    - {field: contentId, type: int64}
    - {field: contentName, type: string}
    - {field: granteeId, type: int64}
    - {field: granteeLuid, type: string}
    - {field: granteeType, type: string}
    - {field: granteeValue, type: string}
    - {field: isError, type: bool}
    - {field: permissionType, type: string}
    - {field: contentLuid, type: string}
    - {field: contentType, type: string}
    - {field: groupId, type: int64}
    - {field: groupLuid, type: string}
    - {field: groupOperation, type: string}
    - {field: userId, type: int64}
    - {field: userLuid, type: string}
    - {field: groupSetId, type: int64}
    - {field: groupSetLuid, type: string}
    - {field: groupSetOperation, type: string}

inputs:
  - eventType: set_permissions
  - eventType: update_permissions
  - eventType: create_permissions
  - eventType: delete_permissions
  - eventType: delete_all_permissions
  - eventType: add_delete_user_to_group
  - eventType: add_delete_group_to_group_set
  - eventType: content_owner_change
