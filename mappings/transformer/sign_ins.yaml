output_filename: sign_ins
description: Sign-ins, in a browser or with a personal access token.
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
    - {field: licensingRoleName, type: string}
    - {field: siteRoleId, type: int64}
    - {field: systemAdminLevel, type: int64}
    - {field: serviceName, type: string}
    - {field: eventOutcome, type: string}
    - {field: eventOutcomeReason, type: string}

inputs:
  - eventType: hist_login
  - eventType: hist_login_with_pat
  - eventType: login_authentication
