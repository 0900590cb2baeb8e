SELECT cgroup, owner_comm, ios, pieces, bytes, CAST(sum(bytes) OVER () * 1e9 / length_ns AS BIGINT) AS disk_bytes_per_s,
       CAST(sum(pieces) OVER () * 1e9 / length_ns AS BIGINT) AS disk_pieces_per_s
FROM (SELECT cgroup, owner_comm, sum(count) AS ios, sum(bytes) AS bytes, greatest(sum(count), sum(requests)) AS pieces,
             greatest(max(max(ts_ns + dur_ns)) OVER () - min(min(ts_ns)) OVER () - {quiet_ns}, max(max(dur_ns)) OVER ()) AS length_ns
      FROM thinned.io_totals
      WHERE {scope} AND op = 'write' AND count > 0 AND coalesce(content, 'cached') = 'cached' AND {during}
      GROUP BY 1, 2)
ORDER BY bytes DESC, 1, 2 LIMIT 5
