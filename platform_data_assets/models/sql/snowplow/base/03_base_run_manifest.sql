-- A session starts with its earliest event, and keeps that event's user id.
SELECT DISTINCT ON (domain_sessionid)
    domain_sessionid AS session_id,
    collector_tstamp AS min_tstamp,
    domain_userid
FROM base_deduplicated
ORDER BY collector_tstamp, derived_tstamp, event_id
