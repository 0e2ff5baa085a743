-- The spans of one user's time on one view in which page views may have changed, with their log session ids.
-- A span ends when the view has been idle too long, or at an opening that was there before and still is.
WITH events AS (
    SELECT user_key, user_view_key, event_time, is_opening, hash(log_session_id) AS log_session,
        log_session_id IS NOT NULL AS has_id, event_id IN (SELECT event_id FROM delivered) AS is_changed
    FROM nearby_events SEMI JOIN changed_events USING (user_view_key)
    UNION ALL
    -- An event that is gone may have held a page view together.
    SELECT user_key, user_view_key, event_time, is_opening, hash(log_session_id), log_session_id IS NOT NULL, true
    FROM replaced_events
),
edges AS (
    SELECT *,
        (is_opening AND NOT is_changed)
            OR coalesce(event_time > lag(event_time) OVER on_view + idle_time(), true) AS starts_span
    FROM events
    WINDOW on_view AS (PARTITION BY user_view_key ORDER BY event_time)
),
spans AS (
    SELECT *, max(if(starts_span, event_time, NULL)) OVER (PARTITION BY user_view_key ORDER BY event_time)
        AS first_time
    FROM edges
)
SELECT user_key, user_view_key, first_time, max(event_time) AS last_time,
    list(log_session) FILTER (has_id) AS log_sessions
FROM spans
GROUP BY user_key, user_view_key, first_time
HAVING bool_or(is_changed)
