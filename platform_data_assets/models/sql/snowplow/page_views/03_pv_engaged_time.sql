-- Pings are matched on the page view id alone, whatever session they carry.
SELECT
    page_view_id,
    max(derived_tstamp) AS last_ping_tstamp,
    count(DISTINCT heartbeat_slot(derived_tstamp)) AS slots
FROM events_staged
WHERE event_name = 'page_ping' AND page_view_id IS NOT NULL
GROUP BY page_view_id
