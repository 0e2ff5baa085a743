-- With nothing stored yet, each user has one stretch.
SELECT user_key, min(event_time) AS first_time, max(event_time) AS last_time
FROM nearby_events
GROUP BY user_key
