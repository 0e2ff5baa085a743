-- Each user's sessions summed by the day on which they started, for the days that this batch rewrote.
WITH days AS (
    SELECT
        site_luid,
        user_luid,
        start_tstamp::DATE AS day,
        min(start_tstamp) AS start_tstamp,
        max(end_tstamp) AS end_tstamp,
        count(*) AS sessions,
        sum(page_views)::BIGINT AS page_views,
        sum(engaged_time_in_s)::BIGINT AS engaged_time_in_s,
        sum(absolute_time_in_s)::BIGINT AS absolute_time_in_s,
        first(session_id ORDER BY start_tstamp, session_id DESC) AS first_session_id,
        first(session_id ORDER BY end_tstamp DESC, session_id DESC) AS last_session_id
    FROM sessions_changed
    GROUP BY ALL
)
SELECT days.* EXCLUDE (day), latest.site_name, latest.site_role, earliest.* LIKE 'first%', latest.* LIKE 'last%'
FROM days
JOIN sessions_changed AS earliest ON earliest.session_id = first_session_id
JOIN sessions_changed AS latest ON latest.session_id = last_session_id
