-- The last page is from the session that ended last. Everything else is from the one that started first.
SELECT
    earliest.user_id, totals.domain_userid, earliest.network_userid, totals.start_tstamp, totals.end_tstamp,
    totals.page_views, totals.sessions, totals.engaged_time_in_s,
    earliest.* LIKE 'first_page%',
    latest.* LIKE 'last_page%',
    earliest.referrer,
    earliest.* LIKE 'refr%',
    earliest.* LIKE 'mkt%'
FROM users_aggregates AS totals
JOIN users_sessions_this_run AS earliest ON earliest.domain_sessionid = first_session
JOIN users_sessions_this_run AS latest ON latest.domain_sessionid = last_session
