SELECT min(collector_tstamp) AS lower_limit, max(collector_tstamp) AS upper_limit
FROM base_in_session
