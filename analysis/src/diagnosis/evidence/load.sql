SELECT op, count(*) AS ios, sum(bytes) AS bytes,
       CAST(count(*) * 1e9 / (max(ts_ns + {latency}) - min(ts_ns)) AS BIGINT) AS iops,
       CAST(sum(bytes) * 1e9 / (max(ts_ns + {latency}) - min(ts_ns)) AS BIGINT) AS bytes_per_s,
       round(sum({latency}) * 1.0 / (max(ts_ns + {latency}) - min(ts_ns)), 1) AS depth
FROM io
WHERE {scope} AND {culprit} AND op IN ('read', 'write') AND {latency} > 0 AND {during}
GROUP BY op ORDER BY sum({latency}) DESC
