-- Of the events that are new in this batch, those that were left out.
SELECT
    count(*) FILTER (is_late) AS late_events,
    count(*) FILTER (
        row_key IN (SELECT row_key FROM base_deduplicated) AND row_key NOT IN (SELECT row_key FROM base_in_session)
    ) AS long_session_events
FROM base_candidates SEMI JOIN base_added USING (row_key)
