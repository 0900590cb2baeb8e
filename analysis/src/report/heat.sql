-- I/Os without a latency have no bucket, and count only towards the throughput.
SELECT host, device, {bin} AS bin,
       CASE WHEN {latency} IS NOT NULL
            THEN CAST(floor(log2(CAST(greatest({latency}, 1) AS DOUBLE))) AS BIGINT) END AS bucket,
       count(*) AS ios,
       sum(CASE WHEN op = 'read' THEN bytes ELSE 0 END) AS read_bytes,
       sum(CASE WHEN op IN ('write', 'zone_append') THEN bytes ELSE 0 END) AS write_bytes
FROM io
WHERE {shown} AND {filter}
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
