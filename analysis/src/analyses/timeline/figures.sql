-- The figures of one period, one to a row. `samples` is how many observations each rests on.
WITH recorded(name, seconds) AS (VALUES {recorded}),
of_ops AS (
{of_ops}), of_owners AS (
{of_owners}), by_op AS (
  SELECT host, device, op, sum(ios) AS n, sum(bytes) AS bytes, 1e0 * sum(total_ns) / nullif(sum(measured), 0) AS mean,
         1e0 * {p50} AS p50, 1e0 * {p99} AS p99, 1e0 * sum(queue_ns) / nullif(sum(measured), 0) AS q2d, sum(errors) AS errors
  FROM of_ops GROUP BY 1, 2, 3 HAVING sum(ios) > 0
), by_owner AS (
  SELECT host, device, owner, sum(ios) AS n, sum(bytes) AS bytes, 1e0 * sum(total_ns) / nullif(sum(measured), 0) AS mean
  FROM of_owners GROUP BY 1, 2, 3 HAVING sum(ios) > 0
), by_call AS (
  SELECT host, device, op, sum(count) AS n, sum(count * ((gt_ns + le_ns) / 2.0)) / sum(count) AS mean
  FROM {calls} WHERE count > 0 AND {counted} GROUP BY 1, 2, 3
), figures AS (
  SELECT host, device, 'block' AS needs, op AS subject, n AS samples,
         ['iops', 'bytes_per_s', 'mean_bytes', 'mean_ns', 'p50_ns', 'p99_ns', 'q2d_ns', 'errors'] AS metrics,
         [n / seconds, bytes / seconds, 1e0 * bytes / n, mean, p50, p99, q2d, 1e0 * errors] AS numbers
  FROM by_op JOIN recorded ON host = name
  UNION ALL
  SELECT host, device, 'block', 'owner ' || owner, n, ['iops', 'bytes_per_s', 'mean_ns'], [n / seconds, bytes / seconds, mean]
  FROM by_owner JOIN recorded ON host = name
  UNION ALL
  SELECT host, device, 'vfs', op || ' calls', n, ['calls_per_s', 'mean_ns'], [n / seconds, CAST(mean AS DOUBLE)]
  FROM by_call JOIN recorded ON host = name
)
SELECT host, device, needs, subject, samples, unnest(metrics) AS metric, unnest(numbers) AS number
FROM figures
