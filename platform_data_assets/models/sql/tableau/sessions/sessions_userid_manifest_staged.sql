-- The users to build again: those who gained a session, and those who lost one.
SELECT site_luid, user_luid, min(start_tstamp) AS start_tstamp
FROM (FROM sessions_this_run UNION ALL BY NAME FROM sessions_replaced)
GROUP BY site_luid, user_luid
