-- All calls, from the kernel's histogram: each percentile is the end of its bucket, so up to a
-- quarter too high. The last columns sort the calls that were kept by what they waited for.
-- An operation that the kernel does not count has only those.
WITH buckets AS (
  SELECT {keys}, le_ns, sum(count) AS n
  FROM vfs_histogram
  WHERE {filter}
  GROUP BY {keys}, le_ns
), calls AS (
  SELECT {keys}, le_ns, n,
         CAST(sum(n) OVER (PARTITION BY {keys} ORDER BY le_ns) AS DOUBLE)
           / sum(n) OVER (PARTITION BY {keys}) AS share,
         NULL AS outcome
  FROM buckets
  UNION ALL
  SELECT {keys}, NULL AS le_ns, CASE WHEN {counted} THEN 0 END AS n, NULL AS share,
         CASE WHEN dur_ns IS NULL THEN 'in_flight' ELSE coalesce(waited_for, 'unknown') END AS outcome
  FROM vfs
  WHERE {filter}
)
SELECT {keys}, sum(n) AS count,
       min(le_ns) FILTER (WHERE share >= 0.5) AS p50_ns,
       min(le_ns) FILTER (WHERE share >= 0.9) AS p90_ns,
       min(le_ns) FILTER (WHERE share >= 0.99) AS p99_ns,
       min(le_ns) FILTER (WHERE share >= 0.999) AS p99_9_ns,
       max(le_ns) AS max_ns,
       count(*) FILTER (WHERE outcome = 'device') AS on_device,
       count(*) FILTER (WHERE outcome = 'throttled') AS throttled,
       count(*) FILTER (WHERE outcome = 'neither') AS neither,
       count(*) FILTER (WHERE outcome = 'unknown') AS unknown,
       count(*) FILTER (WHERE outcome = 'in_flight') AS in_flight
FROM calls
GROUP BY {keys}
ORDER BY {keys}
