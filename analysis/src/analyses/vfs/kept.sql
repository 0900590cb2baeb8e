-- The calls that were kept, those with the most time first, sorted by what they waited for.
WITH groups AS (
  SELECT {keys}, count(dur_ns) AS count, percentile(dur_ns, [0.5, 0.9, 0.99, 0.999]) AS p,
         max(dur_ns) AS max_ns, sum(coalesce(dur_ns, open_ns)) AS total_ns,
         count(*) FILTER (WHERE waited_for = 'device') AS on_device,
         count(*) FILTER (WHERE waited_for = 'throttled') AS throttled,
         count(*) FILTER (WHERE waited_for = 'neither') AS neither,
         count(dur_ns) - count(waited_for) AS unknown,
         count(open_ns) AS in_flight
  FROM {rows}
  WHERE {filter}
  GROUP BY {keys}
)
SELECT {keys}, count,
       CAST(round(p[1]) AS BIGINT) AS p50_ns,
       CAST(round(p[2]) AS BIGINT) AS p90_ns,
       CAST(round(p[3]) AS BIGINT) AS p99_ns,
       CAST(round(p[4]) AS BIGINT) AS p99_9_ns,
       max_ns, total_ns, on_device, throttled, neither, unknown, in_flight
FROM groups
ORDER BY total_ns DESC, {keys}
