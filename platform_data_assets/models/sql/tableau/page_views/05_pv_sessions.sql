-- The session is the page view's own log session; else the one before it in the visit, or the one after.
-- A visit with no session id at all is a session by itself.
SELECT
    page_view_id,
    md5(concat_ws('|', site_luid, user_luid, coalesce(
        last_value(log_session IGNORE NULLS) OVER (visit ROWS UNBOUNDED PRECEDING),
        first_value(log_session IGNORE NULLS) OVER (visit ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
        epoch_us(visit_start)::TEXT
    ))) AS session_id
FROM pv_visits
WINDOW visit AS (PARTITION BY site_luid, user_luid, visit_start ORDER BY start_tstamp, page_view_id)
