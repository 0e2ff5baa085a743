-- The log has a row for each state of a job. This has one for each job.
-- A job's rows are those within 2 days of its first, which is the module's margin_days.
WITH states AS (
    SELECT
        *,
        CASE
            WHEN regexp_matches(job_state, 'cancel', 'i') THEN 'cancelled'
            WHEN regexp_matches(job_state, 'fail|error|time.?out|timed.?out|abort', 'i') THEN 'failed'
            WHEN regexp_matches(job_state, 'succe|complet|finish|done', 'i')
                THEN if(lower(coalesce(outcome, 'success')) = 'success', 'succeeded', 'failed')
            WHEN regexp_matches(job_state, 'start|running|progress', 'i') THEN 'running'
            WHEN regexp_matches(job_state, 'queue|pending|creat|schedul', 'i') THEN 'queued'
            ELSE 'unknown'
        END AS state,
        state IN ('succeeded', 'failed', 'cancelled') AS is_final,
        coalesce(event_time > lag(event_time) OVER job + INTERVAL 2 DAY, true) AS is_first
    FROM base_events
    WHERE event_type = 'background_job' AND site_luid IS NOT NULL AND job_id IS NOT NULL
    WINDOW job AS (PARTITION BY site_luid, job_id ORDER BY event_time)
),
dated AS (
    SELECT *, max(if(is_first, event_time, NULL)) OVER (PARTITION BY site_luid, job_id ORDER BY event_time)
        AS first_seen
    FROM states
    QUALIFY event_time <= first_seen + INTERVAL 2 DAY
),
jobs AS (
    SELECT
        site_luid, job_id, first_seen,
        max(site_name) AS site_name,
        max(job_type) AS job_type,
        max(object_type) AS object_type,
        max(object_luid) AS object_luid,
        max(object_name) AS object_name,
        max(project_name) AS project_name,
        -- A final state wins over any other, and then the latest.
        max({'is_final': is_final, 'at': event_time, 'outcome': state, 'state': job_state, 'ms': duration_ms,
            'notes': job_notes}) AS latest,
        coalesce(min(event_time) FILTER (state = 'queued'), min(job_initiated_time)) AS queued_at,
        min(event_time) FILTER (state = 'running') AS started_at,
        max(event_time) FILTER (is_final) AS finished_at
    FROM dated
    GROUP BY site_luid, job_id, first_seen
)
SELECT
    site_luid, site_name, job_id, job_type, object_type, object_luid, object_name, project_name,
    latest['outcome'] AS outcome,
    latest['state'] AS last_state,
    first_seen, queued_at, started_at, finished_at,
    seconds_between(queued_at, started_at) AS queue_seconds,
    coalesce(seconds_between(started_at, finished_at), if(latest['is_final'], latest['ms'] / 1000, NULL))
        AS duration_seconds,
    latest['notes'] AS notes
FROM jobs
