-- Only page views make a session. Other events do not extend it.
SELECT
    domain_sessionid,
    min(start_tstamp) AS start_tstamp,
    max(end_tstamp) AS end_tstamp,
    count(*) AS page_views,
    sum(engaged_time_in_s)::BIGINT AS engaged_time_in_s
FROM page_views_staged
GROUP BY domain_sessionid
