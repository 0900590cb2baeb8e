-- Latency percentiles. I/Os without this measurement (in flight or partial) are left out.
WITH groups AS (
  SELECT {keys}, count(*) AS count, avg({stage}) AS mean, max({stage}) AS max,
         percentile({stage}, [0.5, 0.9, 0.99, 0.999, 0.9999]) AS p
  FROM io
  WHERE {stage} IS NOT NULL AND {filter}
  GROUP BY {positions}
)
SELECT {names}, count,
       CAST(round(mean) AS BIGINT) AS mean_ns,
       CAST(round(p[1]) AS BIGINT) AS p50_ns,
       CAST(round(p[2]) AS BIGINT) AS p90_ns,
       CAST(round(p[3]) AS BIGINT) AS p99_ns,
       CAST(round(p[4]) AS BIGINT) AS p99_9_ns,
       CAST(round(p[5]) AS BIGINT) AS p99_99_ns,
       max AS max_ns
FROM groups
ORDER BY {names}
