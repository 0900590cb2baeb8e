SELECT host, device, least(step, {last}) AS bin, sum(measured) AS ios, sum(bytes) AS bytes,
       [1e0 * {p50}, 1e0 * {p99}] AS percentiles, max(max_ns) AS max_ns, sum(request_wait_ns) / sum(measured) AS request_ns,
       (sum(queue_ns) - coalesce(sum(request_wait_ns), 0)) / sum(measured) AS queue_ns,
       (sum(total_ns) - sum(queue_ns)) / sum(measured) AS device_ns, sum(total_ns) / sum(measured) AS mean_ns
FROM (
{ios}) AS rows
WHERE is_thinned
GROUP BY 1, 2, 3 HAVING sum(measured) > 0
ORDER BY 1, 2, 3
