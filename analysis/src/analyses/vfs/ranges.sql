{calls}, places AS (
  -- Short calls have no file or process. Those of a group's cgroups on its devices may be its own,
  -- so each figure is given both with all of them and with none.
  SELECT DISTINCT {keys}, {place} AS place FROM kept
), calls AS (
  SELECT {keys}, slot, ns, n AS n_with, 0 AS n_without, le_ns AS most_ns, true AS is_counted, NULL AS outcome
  FROM places JOIN (SELECT {place} AS short_place, slot, ns, le_ns, sum(n) AS n FROM short_calls GROUP BY 1, 2, 3, 4)
    ON place = short_place
  UNION ALL
  SELECT {keys}, slot, dur_ns, CAST(coalesce(dur_ns > {cut_ns}, false) AS BIGINT), CAST(dur_ns IS NOT NULL AS BIGINT) AS n_without,
         dur_ns AS most_ns, is_counted, CASE WHEN dur_ns IS NULL THEN 'in_flight' ELSE coalesce(waited_for, 'unknown') END
  FROM kept
), ranked AS (
  SELECT *, 1e0 * sum(n_with) OVER so_far / nullif(sum(n_with) OVER whole, 0) AS share_with,
         1e0 * sum(n_without) OVER so_far / nullif(sum(n_without) OVER whole, 0) AS share_without
  FROM calls
  WINDOW so_far AS (PARTITION BY {keys}, slot ORDER BY ns), whole AS (PARTITION BY {keys}, slot)
), groups AS (
  SELECT {keys}, slot, bool_and(is_counted) AS is_bounded, sum(n_without) AS count_low, sum(n_with) AS count_with,
         sum(1e0 * n_with * ns) / nullif(sum(n_with), 0) AS mean_with,
         sum(1e0 * n_without * ns) AS total_ns,
         min(ns) FILTER (WHERE share_with >= 0.5) AS p50_with,
         min(ns) FILTER (WHERE share_without >= 0.5) AS p50_without,
         min(ns) FILTER (WHERE share_with >= 0.99) AS p99_with,
         min(ns) FILTER (WHERE share_without >= 0.99) AS p99_without,
         max(ns) FILTER (WHERE n_without > 0) AS longest, max(most_ns) AS most_ns,
         count(*) FILTER (WHERE outcome = 'device') AS on_device,
         count(*) FILTER (WHERE outcome = 'throttled') AS throttled,
         count(*) FILTER (WHERE outcome = 'neither') AS neither,
         count(*) FILTER (WHERE outcome = 'unknown') AS unknown,
         count(*) FILTER (WHERE outcome = 'in_flight') AS in_flight
  FROM ranked
  GROUP BY {keys}, slot
)
SELECT {columns}, count_low, CASE WHEN is_bounded THEN greatest(count_low, count_with) END AS count_high,
       CASE WHEN is_bounded THEN CAST(round(mean_with) AS BIGINT) END AS mean_low_ns,
       coalesce(CAST(round(total_ns / nullif(count_low, 0)) AS BIGINT), most_ns) AS mean_high_ns,
       CASE WHEN is_bounded THEN p50_with END AS p50_low_ns, coalesce(p50_without, most_ns) AS p50_high_ns,
       CASE WHEN is_bounded THEN p99_with END AS p99_low_ns, coalesce(p99_without, most_ns) AS p99_high_ns,
       longest AS max_ns, on_device, throttled, neither, unknown, in_flight
FROM groups
ORDER BY {order}
