output_filename: view_requests
description: The requests that a browser makes while someone uses a view.
tags: [usage]

output:
  partition_by: [deliveryHour]
  schema:
    - {field: eventTime, type: timestamp}
    - {field: eventType, type: string}
    - {field: siteLuid, type: string}
    - {field: actorUserId, type: int64}
    - {field: actorUserLuid, type: string}
    - {field: eventOutcome, type: string}
    - {field: eventOutcomeReason, type: string}
    - {field: duration, type: int64}
    - {field: endpointName, type: string}
    - {field: ipAddress, type: string}
    - {field: method, type: string}
    - {field: referrer, type: string}
    - {field: requestId, type: string}
    - {field: requestUri, type: string}
    - {field: sessionId, type: string}
    - {field: siteName, type: string}
    - {field: siteUri, type: string}
    - {field: userAgent, type: string}
    - {field: viewLuid, type: string}
    - {field: viewName, type: string}
    - {field: viewRepoUrl, type: string}
    - {field: vizqlSessionId, type: string}
    - {field: workbookLuid, type: string}
    - {field: workbookName, type: string}
    - {field: workbookRevision, type: int64}

inputs:
  - eventType: vizql_http_request
