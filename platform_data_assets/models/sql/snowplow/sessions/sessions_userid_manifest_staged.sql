-- The users to build again: those who gained a session, and those who lost one.
SELECT domain_userid, min(start_tstamp) AS start_tstamp
FROM (
    SELECT domain_userid, start_tstamp FROM sessions_this_run
    UNION ALL
    SELECT domain_userid, start_tstamp FROM sessions_replaced
)
GROUP BY domain_userid
