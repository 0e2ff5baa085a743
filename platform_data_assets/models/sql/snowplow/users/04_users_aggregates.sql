-- Of sessions that started or ended together, the one with the greatest id wins.
SELECT
    domain_userid,
    min(start_tstamp) AS start_tstamp,
    max(end_tstamp) AS end_tstamp,
    sum(page_views)::BIGINT AS page_views,
    count(*) AS sessions,
    sum(engaged_time_in_s)::BIGINT AS engaged_time_in_s,
    first(domain_sessionid ORDER BY start_tstamp, domain_sessionid DESC) AS first_session,
    first(domain_sessionid ORDER BY end_tstamp DESC, domain_sessionid DESC) AS last_session
FROM users_sessions_this_run
GROUP BY domain_userid
