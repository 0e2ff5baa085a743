-- Splices snapshots into one site's history, wherever in time they fall.
--   spans      time, cut into stretches. Those with `fresh` are replaced by the snapshot at their start.
--   stored     the versions held so far
--   delivered  the rows of the fresh snapshots
-- Times are hours since the epoch. A version that is still current ends at the end of time.
WITH pieces AS (
    SELECT stored.* REPLACE (greatest(stored.since, spans.since) AS since, least(stored.until, spans.until) AS until)
    FROM stored
    JOIN spans ON NOT spans.fresh AND stored.since < spans.until AND spans.since < stored.until

    UNION ALL BY NAME

    SELECT delivered.*, spans.until
    FROM delivered
    JOIN spans ON spans.fresh AND spans.since = delivered.since
),

-- Equal rows with no gap between them are one version.
marked AS (
    SELECT
        *,
        since > coalesce(max(until) OVER earlier, since - 1) AS starts_version
    FROM pieces
    WINDOW earlier AS (
        PARTITION BY {compared} ORDER BY since, until, {values} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

numbered AS (
    SELECT *, count_if(starts_version) OVER (PARTITION BY {compared} ORDER BY since) AS version
    FROM marked
)

-- A version shows the columns that are not compared as they were when it began.
SELECT {values}, since, max(until) OVER (PARTITION BY {compared}, version) AS until
FROM numbered
QUALIFY starts_version
ORDER BY ALL
