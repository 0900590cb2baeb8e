SELECT op, count(*) AS ios, sum(bytes) AS bytes,
       CAST(count(*) * 1e9 / (max(ts_ns + q2c_ns) - min(ts_ns)) AS BIGINT) AS iops,
       CAST(sum(bytes) * 1e9 / (max(ts_ns + q2c_ns) - min(ts_ns)) AS BIGINT) AS bytes_per_s,
       round(sum(q2c_ns) * 1.0 / (max(ts_ns + q2c_ns) - min(ts_ns)), 1) AS depth
FROM io
WHERE {disk} AND {culprit} AND op IN ('read', 'write') AND q2c_ns > 0 AND {during}
GROUP BY op ORDER BY sum(q2c_ns) DESC
