-- The figures of one period, one to a row. `samples` is how many observations each rests on.
WITH recorded(name, seconds) AS (VALUES {recorded}),
by_op AS (
  SELECT host, device, coalesce(op, 'any I/O') AS op, count(*) AS n, sum(bytes) AS bytes, avg(q2c_ns) AS mean,
         percentile(q2c_ns, [0.5, 0.99]) AS p, avg(q2d_ns) AS q2d, avg(device_ns) AS below,
         CASE WHEN count(error) > 0 THEN count(*) FILTER (WHERE {is_failure}) END AS errors
  FROM io WHERE {filter} GROUP BY 1, 2, 3
), by_owner AS (
  SELECT host, device, CASE WHEN cgroup <> '/' THEN cgroup 
              ELSE regexp_replace(coalesce({comm}, 'unknown'), '^kworker/.*', 'kworker') END AS owner,
         count(*) AS n, sum(bytes) AS bytes, avg(q2c_ns) AS mean
  FROM io WHERE {filter} GROUP BY 1, 2, 3
), by_call AS (
  SELECT host, device, op, sum(count) AS n, sum(count * ((gt_ns + le_ns) / 2.0)) / sum(count) AS mean
  FROM vfs_histogram WHERE {counted} AND NOT {is_sync} GROUP BY 1, 2, 3
), by_wait AS (
  SELECT host, device, kind, count(*) AS n, sum(coalesce(dur_ns, open_ns)) AS total
  FROM throttle WHERE {above} GROUP BY 1, 2, 3
), figures AS (
  SELECT host, device, 'block' AS needs, op AS subject, n AS samples,
         ['iops', 'bytes_per_s', 'mean_bytes', 'mean_ns', 'p50_ns', 'p99_ns', 'q2d_ns', 'device_ns', 'errors'] AS metrics,
         [n / seconds, bytes / seconds, 1e0 * bytes / n, mean, p[1], p[2], q2d, below, 1e0 * errors] AS numbers
  FROM by_op JOIN recorded ON host = name
  UNION ALL
  SELECT host, device, 'block', 'owner ' || owner, n, ['iops', 'bytes_per_s', 'mean_ns'], [n / seconds, bytes / seconds, mean]
  FROM by_owner JOIN recorded ON host = name
  UNION ALL
  SELECT host, device, 'vfs', op || ' calls', n, ['calls_per_s', 'mean_ns'], [n / seconds, CAST(mean AS DOUBLE)]
  FROM by_call JOIN recorded ON host = name
  UNION ALL
  SELECT host, device, kind, kind || ' throttle', n, ['waits_per_s', 'waiting_pct'], [n / seconds, total / seconds / 1e7]
  FROM by_wait JOIN recorded ON host = name
)
SELECT host, device, needs, subject, samples, unnest(metrics) AS metric, unnest(numbers) AS number
FROM figures
