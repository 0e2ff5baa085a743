-- The stretches of each user's time that a batch builds again.
-- An event reaches over the idle time, or on to the next event of its log session. Events whose reaches
-- touch make one stretch, so no page view or session can cross the edge of a stretch.
WITH events AS (
    SELECT site_luid, user_luid, event_time, log_session_id, event_id IN (FROM changed_ids) AS is_changed
    FROM nearby_events
    UNION ALL
    -- An event that is gone may have held a session together.
    SELECT site_luid, user_luid, event_time, log_session_id, true FROM replaced_events
),
reaches AS (
    SELECT *,
        lead(event_time) OVER (PARTITION BY site_luid, user_luid, log_session_id ORDER BY event_time) AS next_time,
        greatest(
            event_time + to_minutes(getvariable('session_idle_minutes')),
            CASE WHEN log_session_id IS NOT NULL
                AND next_time <= event_time + to_days(getvariable('max_session_days')) THEN next_time END
        ) AS reach
    FROM events
),
edges AS (
    SELECT *, coalesce(event_time > max(reach) OVER earlier, true) AS starts_stretch
    FROM reaches
    WINDOW earlier AS (
        PARTITION BY site_luid, user_luid ORDER BY event_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
stretches AS (
    SELECT *, count_if(starts_stretch) OVER (PARTITION BY site_luid, user_luid ORDER BY event_time) AS stretch
    FROM edges
)
SELECT site_luid, user_luid, min(event_time) AS first_time, max(event_time) AS last_time
FROM stretches
GROUP BY site_luid, user_luid, stretch
HAVING bool_or(is_changed)
