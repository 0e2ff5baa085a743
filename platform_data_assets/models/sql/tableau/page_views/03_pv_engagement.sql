-- Requests stand in for a tracker's pings. They also know the names and the session id that an opening lacks.
WITH activity AS (
    SELECT *, min(if(log_session_id IS NOT NULL, event_time, NULL)) OVER (PARTITION BY page_view_id) AS id_time
    FROM pv_activity
)
SELECT
    page_view_id,
    max(event_time) AS end_tstamp,
    count(*) FILTER (is_request) AS requests,
    engaged_seconds(count(DISTINCT if(is_request, heartbeat_slot(event_time), NULL))) AS engaged_time_in_s,
    min(log_session_id) FILTER (event_time = id_time) AS log_session_id,
    min(id_time) AS log_session_time,
    max(site_name) AS site_name,
    max(workbook_luid) AS workbook_luid,
    max(workbook_name) AS workbook_name,
    max(view_name) AS view_name
FROM activity
GROUP BY page_view_id
