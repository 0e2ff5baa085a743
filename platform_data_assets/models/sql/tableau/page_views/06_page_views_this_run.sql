SELECT
    page_view_id,
    session_id,
    site_luid,
    coalesce(opening.site_name, activity.site_name) AS site_name,
    user_luid,
    site_role,
    coalesce(opening.workbook_luid, activity.workbook_luid) AS workbook_luid,
    coalesce(opening.workbook_name, activity.workbook_name) AS workbook_name,
    view_luid,
    coalesce(opening.view_name, activity.view_name) AS view_name,
    row_number() OVER (PARTITION BY session_id ORDER BY start_tstamp, page_view_id) AS page_view_in_session_index,
    count(*) OVER (PARTITION BY session_id) AS page_views_in_session,
    start_tstamp,
    end_tstamp,
    engaged_time_in_s,
    whole_seconds_between(start_tstamp, end_tstamp) AS absolute_time_in_s,
    requests,
    log_session_id
FROM pv_page_view_events AS opening
JOIN pv_engagement AS activity USING (page_view_id)
JOIN pv_sessions USING (page_view_id)
