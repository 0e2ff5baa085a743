-- Two ways to group a user's page views. A visit ends when the user has been idle too long.
-- A log session is one session id, and ends when that id has not been seen for max_session_days.
WITH edges AS (
    SELECT
        page_view_id, site_luid, user_luid, start_tstamp, log_session_id, log_session_time,
        coalesce(
            start_tstamp > max(end_tstamp) OVER earlier + to_minutes(getvariable('session_idle_minutes')), true
        ) AS starts_visit,
        coalesce(
            log_session_time > lag(log_session_time) OVER same_id + to_days(getvariable('max_session_days')), true
        ) AS starts_log_session
    FROM pv_page_view_events JOIN pv_engagement USING (page_view_id)
    WINDOW
        earlier AS (
            PARTITION BY site_luid, user_luid ORDER BY start_tstamp, page_view_id
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ),
        same_id AS (PARTITION BY site_luid, user_luid, log_session_id ORDER BY log_session_time)
)
SELECT
    page_view_id, site_luid, user_luid, start_tstamp,
    max(if(starts_visit, start_tstamp, NULL)) OVER (PARTITION BY site_luid, user_luid ORDER BY start_tstamp)
        AS visit_start,
    log_session_id || '|' || epoch_us(
        max(if(starts_log_session, log_session_time, NULL))
            OVER (PARTITION BY site_luid, user_luid, log_session_id ORDER BY log_session_time)
    ) AS log_session
FROM edges
