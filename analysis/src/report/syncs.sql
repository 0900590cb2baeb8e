SELECT host, device, CAST(ts AS BIGINT) * 1000 AS start_ns, count, p50_ns, p99_ns, max_ns
FROM (
{figures})
WHERE count > 0
ORDER BY 1, 2, 3
