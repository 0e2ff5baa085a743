-- Opening a view is a page view. Its id comes from what happened, and not from when the log arrived.
-- Its first requests supply the names and the session id that an opening lacks.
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
FROM pv_engagement
JOIN (FROM events_staged WHERE is_opening) AS opening USING (event_id)
LEFT JOIN (FROM events_staged WHERE event_id IN (SELECT first_request_id FROM pv_engagement)) AS request
    ON request.event_id = first_request_id
LEFT JOIN (FROM events_staged WHERE event_id IN (SELECT first_with_session_id FROM pv_engagement)) AS identified
    ON identified.event_id = first_with_session_id
