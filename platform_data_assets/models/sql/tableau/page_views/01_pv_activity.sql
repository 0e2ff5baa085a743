-- A request belongs to the same user's latest opening of the same view, until the view has been idle too long.
WITH ordered AS (
    SELECT
        event_id, user_view_key, event_time, is_opening,
        log_session_id IS NOT NULL AS has_session_id,
        row_number() OVER on_view AS position,
        is_opening OR coalesce(event_time > lag(event_time) OVER on_view + idle_time(), true) AS starts_run,
        NOT is_opening
            AND (lag(is_opening) OVER on_view OR heartbeat_slot(event_time) <> heartbeat_slot(lag(event_time) OVER on_view))
            AS fills_slot
    FROM events_staged
    -- The hash orders events of one moment by what they say, whichever arrived first.
    WINDOW on_view AS (
        PARTITION BY user_view_key
        ORDER BY event_time, NOT is_opening,
            hash(log_session_id, site_name, site_role, workbook_luid, workbook_name, view_name)
    )
)
SELECT *, last_value(if(starts_run, event_id, NULL) IGNORE NULLS) OVER (PARTITION BY user_view_key ORDER BY position)
    AS run_id
FROM ordered
