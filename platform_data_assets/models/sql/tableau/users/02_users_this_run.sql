-- The first view is from the session that started first, and the last from the one that ended last.
WITH earliest AS (
    FROM user_days SEMI JOIN users_aggregates_this_run USING (site_luid, user_luid, start_tstamp)
),
latest AS (
    SELECT DISTINCT ON (site_luid, user_luid) *
    FROM user_days SEMI JOIN users_aggregates_this_run USING (site_luid, user_luid, end_tstamp)
    ORDER BY last_session_id DESC
)
SELECT
    site_luid,
    coalesce(latest.site_name, earliest.site_name) AS site_name,
    user_luid,
    latest.site_role,
    totals.* EXCLUDE (site_luid, user_luid),
    earliest.first_workbook_luid, earliest.first_workbook_name, earliest.first_view_luid, earliest.first_view_name,
    latest.last_workbook_luid, latest.last_workbook_name, latest.last_view_luid, latest.last_view_name
FROM users_aggregates_this_run AS totals
JOIN earliest USING (site_luid, user_luid)
JOIN latest USING (site_luid, user_luid)
