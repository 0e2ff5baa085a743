-- A page view takes its own log session; else that of the one before it in the visit, or of the one after.
-- A visit with no session id at all is a session by itself.
WITH lenders AS (
    SELECT
        event_id, user_key, start_tstamp, tie_break, visit_start,
        if(log_session_start IS NULL, NULL, event_id) AS own,
        coalesce(
            last_value(own IGNORE NULLS) OVER (visit ROWS UNBOUNDED PRECEDING),
            first_value(own IGNORE NULLS) OVER (visit ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
        ) AS lender_id
    FROM pv_visits
    WINDOW visit AS (PARTITION BY user_key, visit_start ORDER BY start_tstamp, tie_break)
),
named AS (
    SELECT
        lenders.event_id, lenders.start_tstamp, lenders.tie_break,
        md5(concat_ws(
            '|', lender.site_luid, lender.user_luid, lender.log_session_id,
            epoch_us(if(lender_id IS NULL, lenders.visit_start, pv_visits.log_session_start))
        )) AS session_id
    FROM lenders
    JOIN pv_page_view_events AS lender ON lender.event_id = coalesce(lender_id, lenders.event_id)
    JOIN pv_visits ON pv_visits.event_id = lender.event_id
)
SELECT
    event_id, session_id,
    row_number() OVER in_session AS page_view_in_session_index,
    count(*) OVER (in_session ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS page_views_in_session
FROM named
WINDOW in_session AS (PARTITION BY session_id ORDER BY start_tstamp, tie_break)
