-- What ties an event to others, and the days on which to find it and the rows made of it.
SELECT DISTINCT
    row_key,
    key_of(event_id) AS event_key,
    key_of(domain_sessionid) AS session_key,
    key_of(page_view_id) AS page_view_key,
    collector_tstamp::DATE AS collector_day,
    derived_tstamp::DATE AS derived_day
FROM base_events
