SELECT
    page_view_id, session_id,
    site_luid, site_name, user_luid, site_role, workbook_luid, workbook_name, view_luid, view_name,
    page_view_in_session_index, page_views_in_session,
    start_tstamp, end_tstamp, engaged_time_in_s,
    whole_seconds_between(start_tstamp, end_tstamp) AS absolute_time_in_s,
    requests, log_session_id
FROM pv_page_view_events JOIN pv_sessions USING (event_id)
