-- Opening a view is a page view. Its id comes from what happened, and not from when the log arrived.
SELECT
    event_id,
    md5(concat_ws('|', site_luid, user_luid, view_luid, epoch_us(event_time), row_number() OVER twins))
        AS page_view_id,
    site_luid, user_luid, view_luid,
    event_time AS start_tstamp,
    site_name, site_role, workbook_luid, workbook_name, view_name
FROM events_staged
WHERE event_type = 'hist_access_view'
WINDOW twins AS (
    PARTITION BY site_luid, user_luid, view_luid, event_time
    ORDER BY log_session_id, site_name, site_role, workbook_luid, workbook_name, view_name
)
