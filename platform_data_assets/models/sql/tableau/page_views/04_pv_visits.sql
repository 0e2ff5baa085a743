-- Two ways to group a user's page views. A visit ends when the user has been idle too long.
-- A log session is one session id, and ends when that id has not been seen for max_session_days.
WITH page_views AS (
    SELECT event_id, user_key, start_tstamp, end_tstamp, log_session_time, hash(log_session_id) AS log_session,
        ('0x' || page_view_id[:15])::BIGINT AS tie_break
    FROM pv_page_view_events
),
edges AS (
    SELECT *,
        coalesce(start_tstamp > max(end_tstamp) OVER earlier + idle_time(), true) AS starts_visit,
        coalesce(
            log_session_time > lag(log_session_time) OVER same_id + to_days(getvariable('max_session_days')), true
        ) AS starts_log_session
    FROM page_views
    WINDOW
        earlier AS (PARTITION BY user_key ORDER BY start_tstamp ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
        same_id AS (PARTITION BY user_key, log_session ORDER BY log_session_time)
)
SELECT
    event_id, user_key, start_tstamp, tie_break,
    max(if(starts_visit, start_tstamp, NULL)) OVER (PARTITION BY user_key ORDER BY start_tstamp) AS visit_start,
    max(if(starts_log_session, log_session_time, NULL))
        OVER (PARTITION BY user_key, log_session ORDER BY log_session_time) AS log_session_start
FROM edges
