-- One event for each page view id: the earliest.
SELECT page_view_id, event_id, count(*) OVER (PARTITION BY page_view_id) AS copies
FROM events_staged
WHERE event_name = 'page_view' AND page_view_id IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY page_view_id ORDER BY derived_tstamp, dvce_created_tstamp, event_id) = 1
