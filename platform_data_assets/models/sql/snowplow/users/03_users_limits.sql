SELECT min(start_tstamp) AS lower_limit, max(start_tstamp) AS upper_limit
FROM users_sessions_this_run
