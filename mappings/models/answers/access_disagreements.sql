-- Every successful access in the log, with the capability that it takes. `keep_denied` leaves those that the rules deny.
WITH accesses AS (
    SELECT event_key, event_time, event_type, site_luid, site_name,
        -- Under impersonation Tableau applies the rules of the user acted as.
        actor_luid AS user_luid, actor_name AS user_name,
        object_type AS content_type, object_luid AS content_luid, object_name AS content_name, workbook_luid, project_path,
        CASE
            WHEN event_type = 'hist_access_view' THEN 'read'
            WHEN event_type = 'hist_access_authoring_view' THEN 'web_authoring'
            WHEN event_type LIKE 'hist_access_datasource%' THEN 'connect'
            WHEN regexp_matches(event_type, '^hist_(access|export)_summary_data$') THEN 'export_data'
            WHEN regexp_matches(event_type, '^hist_(access|export)_underlying_data$') THEN 'view_underlying_data'
            WHEN regexp_matches(event_type, '^hist_download_(workbook|datasource|flow)$') THEN 'export_xml'
        END AS needed
    FROM derived.audit_events
    WHERE outcome = 'success' AND needed IS NOT NULL AND actor_luid IS NOT NULL AND object_luid IS NOT NULL
),
-- A change that is made and undone between two snapshots shows only in the log. Each is filed under what it concerns.
changes AS (
    SELECT DISTINCT site_luid, event_time AS changed_at,
        CASE
            WHEN grantee_type = 'user' AND change <> 'owner' THEN coalesce(grantee_luid, 'anything')
            WHEN change = 'group set' THEN 'anything'
            WHEN object_type = 'project' THEN coalesce('project ' || split_part(project_path, '/', 1), 'anything')
            ELSE coalesce(object_luid, 'anything')
        END AS concerns
    FROM derived.audit_events
    WHERE outcome = 'success' AND change IS NOT NULL
),
-- A number stands in for each, since texts take long to sort.
subjects AS MATERIALIZED (SELECT *, row_number() OVER () AS subject FROM (SELECT DISTINCT site_luid, concerns FROM changes)),
changed AS (
    SELECT event_key, event_time, max(changed_at) AS last_change
    FROM (
        SELECT event_key, event_time, subject
        FROM (
            SELECT event_key, event_time, site_luid, unnest([
                user_luid, content_luid, workbook_luid, 'project ' || split_part(project_path, '/', 1), 'anything'
            ]) AS concerns
            FROM accesses
        )
        JOIN subjects USING (site_luid, concerns)
    ) AS touched
    ASOF JOIN (SELECT subject, changed_at FROM changes JOIN subjects USING (site_luid, concerns)) AS changes
        ON changes.subject = touched.subject AND event_time >= changed_at
    WHERE changed_at >= event_time - INTERVAL 1 DAY
    GROUP BY ALL
)
SELECT * EXCLUDE (workbook_luid) RENAME (needed AS capability)
FROM accesses LEFT JOIN changed USING (event_key, event_time)
