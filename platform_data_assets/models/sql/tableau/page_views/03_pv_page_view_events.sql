-- Opening a view is a page view. Its id comes from what happened, and not from when the log arrived.
-- Its first requests supply the names and the session id that an opening lacks.
WITH engagement AS (
    SELECT pv_engagement.*,
        row_number() OVER (PARTITION BY user_view_key, event_time ORDER BY position) AS twin
    FROM pv_engagement JOIN events_staged USING (event_id)
)
SELECT
    opening.event_id,
    md5(concat_ws('|', opening.site_luid, opening.user_luid, opening.view_luid, epoch_us(opening.event_time), twin))
        AS page_view_id,
    opening.user_key,
    opening.site_luid,
    coalesce(opening.site_name, request.site_name) AS site_name,
    opening.user_luid,
    opening.site_role,
    coalesce(opening.workbook_luid, request.workbook_luid) AS workbook_luid,
    coalesce(opening.workbook_name, request.workbook_name) AS workbook_name,
    opening.view_luid,
    coalesce(opening.view_name, request.view_name) AS view_name,
    opening.event_time AS start_tstamp,
    end_tstamp,
    engaged_time_in_s,
    requests,
    identified.log_session_id,
    identified.event_time AS log_session_time
FROM engagement
JOIN events_staged AS opening USING (event_id)
LEFT JOIN events_staged AS request ON request.event_id = first_request_id
LEFT JOIN events_staged AS identified ON identified.event_id = first_with_session_id
