SELECT cgroup, owner_comm, sum(bytes) AS bytes,
       CAST(sum(sum(bytes)) OVER () * 1e9 / nullif(max(max(ts_ns + q2c_ns)) OVER () - min(min(ts_ns)) OVER (), 0)
            AS BIGINT) AS disk_bytes_per_s
FROM io
WHERE {scope} AND op = 'write' AND coalesce(content, 'cached') = 'cached' AND {during}
GROUP BY 1, 2 ORDER BY bytes DESC, 1, 2 LIMIT 5
