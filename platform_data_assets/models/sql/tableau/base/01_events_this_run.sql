-- Every opening and request in the stretches that this batch builds again, processed before or not.
-- Equal lines of the log may be separate events, so none is removed as a duplicate.
SELECT events.*
FROM nearby_events AS events
ASOF JOIN base_scope AS stretch
    ON events.site_luid = stretch.site_luid
    AND events.user_luid = stretch.user_luid
    AND events.event_time >= stretch.first_time
WHERE events.event_time <= stretch.last_time
