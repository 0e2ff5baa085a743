-- Every event of the sessions that this batch builds again, whether it was processed before or not.
SELECT
    source_file, source_row, row_key, event_id, domain_sessionid, domain_userid, collector_tstamp, derived_tstamp,
    dvce_sent_tstamp > dvce_created_tstamp + to_days(getvariable('days_late_allowed')) AS is_late
FROM base_events
SEMI JOIN base_scope USING (row_key)
WHERE getvariable('start_date') IS NULL
    OR (
        collector_tstamp >= getvariable('start_date')
        AND (derived_tstamp >= getvariable('start_date') OR NOT getvariable('derived_tstamp_partitioned'))
    )
