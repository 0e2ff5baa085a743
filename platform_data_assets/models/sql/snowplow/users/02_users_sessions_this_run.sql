-- All the sessions of each staged user, however old.
SELECT
    user_id, domain_userid, network_userid, domain_sessionid, start_tstamp, end_tstamp, page_views,
    engaged_time_in_s, COLUMNS('^(first|last)_page_'), referrer, COLUMNS('^(refr|mkt)_')
FROM sessions SEMI JOIN users_userids_this_run USING (domain_userid)
