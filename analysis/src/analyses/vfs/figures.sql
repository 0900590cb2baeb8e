{calls}, calls AS (
  SELECT {keys}, slot, ns, n, n AS n_short, le_ns AS most_ns, NULL AS outcome FROM short_calls
  UNION ALL
  SELECT {keys}, slot, dur_ns, CASE WHEN is_counted THEN CAST(coalesce(dur_ns > {cut_ns}, false) AS BIGINT) END,
         CASE WHEN is_counted THEN 0 END, dur_ns AS most_ns,
         CASE WHEN dur_ns IS NULL THEN 'in_flight' ELSE coalesce(waited_for, 'unknown') END
  FROM kept
), ranked AS (
  SELECT *, 1e0 * sum(n) OVER (PARTITION BY {keys}, slot ORDER BY ns)
              / nullif(sum(n) OVER (PARTITION BY {keys}, slot), 0) AS share
  FROM calls
)
SELECT {columns}, sum(n) AS count, sum(n_short) AS short,
       CAST(round(sum(1e0 * n * ns) / nullif(sum(n), 0)) AS BIGINT) AS mean_ns,
       min(ns) FILTER (WHERE share >= 0.5) AS p50_ns,
       min(ns) FILTER (WHERE share >= 0.9) AS p90_ns,
       min(ns) FILTER (WHERE share >= 0.99) AS p99_ns,
       min(ns) FILTER (WHERE share >= 0.999) AS p99_9_ns,
       max(most_ns) AS max_ns,
       count(*) FILTER (WHERE outcome = 'device') AS on_device,
       count(*) FILTER (WHERE outcome = 'throttled') AS throttled,
       count(*) FILTER (WHERE outcome = 'neither') AS neither,
       count(*) FILTER (WHERE outcome = 'unknown') AS unknown,
       count(*) FILTER (WHERE outcome = 'in_flight') AS in_flight
FROM ranked
GROUP BY {keys}, slot
ORDER BY {order}
