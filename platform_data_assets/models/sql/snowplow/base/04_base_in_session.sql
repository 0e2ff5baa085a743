-- A session ends max_session_days after its start, at the latest.
SELECT source_file, source_row, row_key, collector_tstamp, session.domain_userid
FROM base_deduplicated
JOIN base_run_manifest AS session ON session_id = domain_sessionid
WHERE collector_tstamp <= min_tstamp + to_days(getvariable('max_session_days'))
