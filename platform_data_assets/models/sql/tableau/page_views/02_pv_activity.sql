-- A request belongs to the same user's latest opening of the same view, until the view has been idle too long.
WITH marked AS (
    SELECT
        events.*,
        opening.page_view_id AS opened,
        CASE
            WHEN opened IS NOT NULL THEN opened
            WHEN event_time > lag(event_time) OVER on_view + to_minutes(getvariable('session_idle_minutes'))
                THEN 'none'
        END AS mark,
        row_number() OVER on_view AS position
    FROM events_staged AS events
    LEFT JOIN pv_page_view_events AS opening USING (event_id)
    WINDOW on_view AS (
        PARTITION BY events.site_luid, events.user_luid, events.view_luid
        ORDER BY event_time, opening.page_view_id NULLS LAST
    )
)
SELECT
    last_value(mark IGNORE NULLS) OVER (PARTITION BY site_luid, user_luid, view_luid ORDER BY position)
        AS page_view_id,
    opened IS NULL AS is_request,
    event_time, log_session_id, site_name, workbook_luid, workbook_name, view_name
FROM marked
QUALIFY page_view_id <> 'none'
