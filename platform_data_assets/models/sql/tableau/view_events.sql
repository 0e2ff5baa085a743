-- The events of which page views are made.
SELECT event_id, event_time, event_type, site_luid, site_name, user_luid, site_role, log_session_id,
    vizql_session_id, endpoint, duration_ms, view_luid, view_name, workbook_luid, workbook_name
FROM base_events
WHERE event_type IN ('hist_access_view', 'vizql_http_request')
    AND site_luid IS NOT NULL AND user_luid IS NOT NULL AND view_luid IS NOT NULL
