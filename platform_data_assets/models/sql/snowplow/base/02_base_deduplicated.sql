-- One row for each event id: the one collected first. An event that was sent too late is left out.
SELECT * EXCLUDE (is_late), count(*) OVER (PARTITION BY event_id) AS copies
FROM base_candidates
WHERE NOT is_late
QUALIFY row_number() OVER (PARTITION BY event_id ORDER BY collector_tstamp, derived_tstamp, row_key) = 1
