-- The stretches of each user's time that a batch builds again. No page view or session crosses their edges.
WITH unchanged AS (
    SELECT user_key(site_luid, user_luid) AS user_key, start_tstamp AS first_time, end_tstamp AS last_time,
        if(log_session_id IS NULL, NULL, hash(log_session_id)) AS log_session
    FROM nearby_page_views AS stored
    WHERE user_key(site_luid, user_luid) IN (SELECT user_key FROM changed_views)
        AND NOT EXISTS (
            FROM changed_views
            WHERE user_view_key = user_view_key(stored.site_luid, stored.user_luid, stored.view_luid)
                AND stored.start_tstamp BETWEEN first_time AND last_time
        )
),
items AS (
    SELECT *, false AS is_changed FROM unchanged
    UNION ALL
    SELECT user_key, first_time, last_time, unnest([NULL] || list_distinct(coalesce(log_sessions, []))), true
    FROM changed_views
),
-- A page view holds on to the next one with its log session id.
linked AS (
    SELECT *,
        lead(first_time) OVER same_id AS next_time,
        CASE WHEN log_session IS NOT NULL
            AND next_time <= max(last_time) OVER same_id + to_days(getvariable('max_session_days'))
            THEN greatest(last_time, next_time) ELSE last_time END AS reach,
        log_session IS NOT NULL AND NOT is_changed AS is_settled
    FROM items
    WINDOW same_id AS (PARTITION BY user_key, log_session ORDER BY first_time ROWS UNBOUNDED PRECEDING)
),
moments AS (
    SELECT user_key, first_time, max(last_time) AS last_time, max(reach) AS reach,
        bool_and(is_settled) AS is_settled, bool_or(is_changed) AS is_changed
    FROM linked
    GROUP BY user_key, first_time
),
-- A stretch starts after idle time, or between two page views that both have a session id of their own.
edges AS (
    SELECT *,
        coalesce(
            first_time > max(reach) OVER earlier
            AND (first_time > max(last_time) OVER earlier + idle_time() OR (is_settled AND lag(is_settled) OVER earlier)),
            true
        ) AS starts_stretch
    FROM moments
    WINDOW earlier AS (PARTITION BY user_key ORDER BY first_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
stretches AS (
    SELECT *, count_if(starts_stretch) OVER (PARTITION BY user_key ORDER BY first_time) AS stretch FROM edges
)
SELECT user_key, min(first_time) AS first_time, max(last_time) AS last_time
FROM stretches
GROUP BY user_key, stretch
HAVING bool_or(is_changed)
