SELECT cgroup, owner_comm, ios, pieces, bytes, CAST(sum(bytes) OVER () * 1e9 / length_ns AS BIGINT) AS disk_bytes_per_s,
       CAST(sum(pieces) OVER () * 1e9 / length_ns AS BIGINT) AS disk_pieces_per_s
FROM (SELECT cgroup, owner_comm, count(*) AS ios, sum(bytes) AS bytes, sum(splits + 1) AS pieces,
             nullif(greatest(max(max(ts_ns + q2c_ns)) OVER () - min(min(ts_ns)) OVER () - {quiet_ns}, max(max(q2c_ns)) OVER ()), 0) AS length_ns
      FROM io
      WHERE {scope} AND op = 'write' AND coalesce(content, 'cached') = 'cached' AND {during}
      GROUP BY 1, 2)
ORDER BY bytes DESC, 1, 2 LIMIT 5
