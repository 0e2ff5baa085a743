-- The same by month. Names and roles are those of the latest day that has one.
WITH months AS (
    SELECT
        date_trunc('month', day)::DATE AS month,
        site_luid, user_luid, content_type, content_luid,
        arg_max(content_name, day) AS content_name,
        arg_max(workbook_luid, day) AS workbook_luid,
        arg_max(workbook_name, day) AS workbook_name,
        arg_max(site_name, day) AS site_name,
        arg_max(user_name, day) AS user_name,
        arg_max(site_role, day) AS site_role,
        sum(events) AS events,
        sum(accesses) AS accesses,
        min(first_time) AS first_time,
        max(last_time) AS last_time,
        max(last_sign_in) AS last_sign_in,
        max(observed_until) AS observed_until,
        min(observed_since) AS observed_since
    FROM activity_days
    GROUP BY ALL
)
SELECT md5(concat(month, '|', site_luid, '|', user_luid, '|', content_type, '|', content_luid)) AS activity_key, *
FROM months
