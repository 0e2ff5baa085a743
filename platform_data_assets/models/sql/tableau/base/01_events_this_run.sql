-- Every opening and request in the stretches that this batch builds again, processed before or not.
-- Equal lines of the log may be separate events, so none is removed as a duplicate.
SELECT events.*
FROM nearby_events AS events
JOIN (
    -- With the day as a second key, a user with many stretches is no slower to join.
    SELECT *, unnest(generate_series(first_time::DATE, last_time::DATE, INTERVAL 1 DAY))::DATE AS day FROM base_scope
) AS stretch
    ON events.user_key = stretch.user_key
    AND event_time::DATE = stretch.day
    AND event_time BETWEEN first_time AND last_time
