-- Each staged user is summed again from all their sessions. A user is one person on one site.
SELECT
    site_luid,
    user_luid,
    min(start_tstamp) AS start_tstamp,
    max(end_tstamp) AS end_tstamp,
    sum(sessions)::BIGINT AS sessions,
    sum(page_views)::BIGINT AS page_views,
    sum(engaged_time_in_s)::BIGINT AS engaged_time_in_s,
    sum(absolute_time_in_s)::BIGINT AS absolute_time_in_s
FROM user_days SEMI JOIN sessions_userid_manifest_staged USING (site_luid, user_luid)
GROUP BY site_luid, user_luid
