-- I/Os by the period in which they were queued, and by latency from ge_ns up to twice that.
SELECT host, device, date_bin(INTERVAL '{bin} microseconds', ts, TIMESTAMPTZ {start}) AS ts,
       CAST(power(2.0, floor(log2(CAST(greatest({stage}, 1) AS DOUBLE)))) AS BIGINT) AS ge_ns, count(*) AS count
FROM io
WHERE {stage} IS NOT NULL AND {filter}
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
