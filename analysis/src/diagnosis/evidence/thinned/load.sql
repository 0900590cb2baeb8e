SELECT op, ios, pieces, bytes, CAST(ios * 1e9 / length_ns AS BIGINT) AS iops,
       CAST(pieces * 1e9 / length_ns AS BIGINT) AS pieces_per_s, CAST(bytes * 1e9 / length_ns AS BIGINT) AS bytes_per_s,
       round(total_ns * 1.0 / length_ns, 1) AS depth, total_ns / ios AS mean_ns
FROM (SELECT op, sum(count) AS ios, greatest(sum(count), sum(requests)) AS pieces, sum(bytes) AS bytes, sum(total_ns) AS total_ns,
             greatest(max(max(ts_ns + dur_ns)) OVER () - min(min(ts_ns)) OVER () - {quiet_ns}, max(max(dur_ns)) OVER ()) AS length_ns
      FROM thinned.io_totals
      WHERE {scope} AND {culprit} AND op IN ('read', 'write') AND count > 0 AND {during}
      GROUP BY op)
ORDER BY total_ns DESC
