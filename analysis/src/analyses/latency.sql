-- Latency percentiles. `in_flight` and `partial` count the I/Os that have no such measurement.
WITH groups AS (
  SELECT {keys}, count({stage}) AS count, avg({stage}) AS mean, max({stage}) AS max,
         count(*) FILTER (WHERE {stage} IS NULL AND state = 'in_flight') AS in_flight,
         count(*) FILTER (WHERE {stage} IS NULL AND state = 'partial') AS partial,
         percentile({stage}, [0.5, 0.9, 0.99, 0.999, 0.9999]) AS p
  FROM {io}
  WHERE ({stage} IS NOT NULL OR state <> 'complete') AND {filter}
  GROUP BY {positions}
)
SELECT {names}, count,
       CAST(round(mean) AS BIGINT) AS mean_ns,
       CAST(round(p[1]) AS BIGINT) AS p50_ns,
       CAST(round(p[2]) AS BIGINT) AS p90_ns,
       CAST(round(p[3]) AS BIGINT) AS p99_ns,
       CAST(round(p[4]) AS BIGINT) AS p99_9_ns,
       CAST(round(p[5]) AS BIGINT) AS p99_99_ns,
       max AS max_ns, in_flight, partial
FROM groups
ORDER BY {names}
