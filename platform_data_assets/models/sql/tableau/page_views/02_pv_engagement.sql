-- Requests stand in for a tracker's pings. A run of requests that began with no opening is no page view.
SELECT
    run_id AS event_id,
    min(position) AS position,
    max(event_time) AS end_tstamp,
    count(*) - 1 AS requests,
    engaged_seconds(count(*) FILTER (fills_slot)) AS engaged_time_in_s,
    arg_min(event_id, position) FILTER (NOT is_opening) AS first_request_id,
    arg_min(event_id, position) FILTER (has_session_id) AS first_with_session_id
FROM pv_activity
GROUP BY run_id
HAVING bool_or(is_opening)
