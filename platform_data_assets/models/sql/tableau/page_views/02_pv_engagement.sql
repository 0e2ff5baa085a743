-- Requests stand in for a tracker's pings. A run of requests that began with no opening is no page view.
SELECT
    run_id AS event_id,
    -- Tells apart openings of one view, by one user, at one moment.
    row_number() OVER (PARTITION BY user_view_key, min(event_time) ORDER BY min(position)) AS twin,
    max(event_time) AS end_tstamp,
    count(*) - 1 AS requests,
    engaged_seconds(count(*) FILTER (fills_slot)) AS engaged_time_in_s,
    arg_min(event_id, position) FILTER (NOT is_opening) AS first_request_id,
    arg_min(event_id, position) FILTER (has_session_id) AS first_with_session_id
FROM pv_activity
GROUP BY run_id, user_view_key
HAVING bool_or(is_opening)
