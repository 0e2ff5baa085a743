WITH totals AS (
    SELECT
        session_id,
        max(site_name) AS site_name,
        max(log_session_id) AS log_session_id,
        max(end_tstamp) AS end_tstamp,
        count(*) AS page_views,
        count(DISTINCT workbook_luid) AS workbooks,
        sum(requests)::BIGINT AS requests,
        sum(engaged_time_in_s)::BIGINT AS engaged_time_in_s
    FROM page_views_staged
    GROUP BY session_id
)
SELECT
    session_id,
    entry.site_luid,
    totals.site_name,
    entry.user_luid,
    entry.site_role,
    entry.start_tstamp,
    totals.end_tstamp,
    totals.page_views,
    totals.workbooks,
    totals.requests,
    totals.engaged_time_in_s,
    whole_seconds_between(entry.start_tstamp, totals.end_tstamp) AS absolute_time_in_s,
    entry.workbook_luid AS first_workbook_luid,
    entry.workbook_name AS first_workbook_name,
    entry.view_luid AS first_view_luid,
    entry.view_name AS first_view_name,
    exit.workbook_luid AS last_workbook_luid,
    exit.workbook_name AS last_workbook_name,
    exit.view_luid AS last_view_luid,
    exit.view_name AS last_view_name,
    totals.log_session_id
FROM totals
JOIN page_views_staged AS entry USING (session_id)
JOIN page_views_staged AS exit USING (session_id)
WHERE entry.page_view_in_session_index = 1 AND exit.page_view_in_session_index = exit.page_views_in_session
