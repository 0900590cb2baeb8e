-- The figures of the syncs, with the short ones counted in.
WITH recorded(name, seconds) AS (VALUES {recorded}),
syncs AS (
{figures})
SELECT host, device, 'vfs' AS needs, op || ' calls' AS subject, count AS samples,
       unnest(['calls_per_s', 'mean_ns', 'p50_ns', 'p90_ns', 'p99_ns', 'p99_9_ns', 'max_ns']) AS metric,
       unnest([count / seconds, 1e0 * mean_ns, 1e0 * p50_ns, 1e0 * p90_ns,
               1e0 * p99_ns, 1e0 * p99_9_ns, 1e0 * max_ns]) AS number
FROM syncs JOIN recorded ON host = name
WHERE count > 0
