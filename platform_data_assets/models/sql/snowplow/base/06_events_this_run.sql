SELECT events.* EXCLUDE (source_file, source_row, row_key) REPLACE (kept.domain_userid AS domain_userid)
FROM base_events AS events
JOIN base_in_session AS kept USING (source_file, source_row)
