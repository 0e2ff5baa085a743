-- One row for each day, site, user and piece of content. Activity that opens no content has a null content_type.
WITH activity AS (
    SELECT
        *,
        CASE
            WHEN event_type = 'hist_access_view' AND view_luid IS NOT NULL THEN 'view'
            WHEN event_type = 'hist_download_workbook' AND workbook_luid IS NOT NULL THEN 'workbook'
            WHEN (event_type LIKE 'hist_access_datasource%' OR event_type = 'hist_download_datasource')
                AND datasource_luid IS NOT NULL THEN 'datasource'
        END AS access,
        -- A request is no new access, but it knows the names of its view and workbook.
        coalesce(access, if(event_type = 'vizql_http_request' AND view_luid IS NOT NULL, 'view', NULL))
            AS content_type,
        -- A job runs in its owner's name while the owner sleeps, and a refused sign-in is no activity.
        event_type NOT IN ('background_job', 'bridge_job', 'bridge_client_status')
            AND NOT regexp_matches(event_type, '^hist_(send_.*email|(refresh|increment)_.*extract|.*_scheduled$)')
            AND NOT (event_type LIKE '%login%' AND lower(coalesce(outcome, 'success')) <> 'success') AS by_person
    FROM base_events
    WHERE site_luid IS NOT NULL
),
days AS (
    SELECT
        event_time::DATE AS day,
        site_luid,
        if(by_person, user_luid, NULL) AS user_luid,
        content_type,
        CASE content_type WHEN 'view' THEN view_luid WHEN 'workbook' THEN workbook_luid
            WHEN 'datasource' THEN datasource_luid END AS content_luid,
        max(CASE content_type WHEN 'view' THEN view_name WHEN 'workbook' THEN workbook_name
            WHEN 'datasource' THEN datasource_name END) AS content_name,
        max(workbook_luid) FILTER (content_type = 'view') AS workbook_luid,
        max(workbook_name) FILTER (content_type = 'view') AS workbook_name,
        max(site_name) AS site_name,
        max(user_name) FILTER (event_type LIKE '%login%') AS user_name,
        max(site_role) AS site_role,
        count(*) AS events,
        count(access) AS accesses,
        min(event_time) AS first_time,
        max(event_time) AS last_time,
        max(event_time) FILTER (event_type LIKE '%login%') AS last_sign_in,
        -- No event is newer than its delivery, so one wrong clock cannot make everything look stale.
        max(least(event_time, delivery_hour + INTERVAL 1 HOUR)) AS observed_until,
        min(delivery_hour) AS observed_since
    FROM activity
    GROUP BY ALL
)
SELECT md5(concat(day, '|', site_luid, '|', user_luid, '|', content_type, '|', content_luid)) AS activity_key, *
FROM days
