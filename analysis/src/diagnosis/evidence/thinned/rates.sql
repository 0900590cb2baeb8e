SELECT period, sum(dur_ns) / 1000000000 AS seconds, CAST(sum(requests) * 1e9 / sum(dur_ns) AS BIGINT) AS iops,
       CAST(sum(bytes) * 1e9 / sum(dur_ns) AS BIGINT) AS bytes_per_s, max(depth) AS most_in_driver, sum(driver_ns) / sum(requests) AS d2c_ns
FROM (SELECT CASE WHEN {during} THEN 'during' WHEN ts < {since} THEN 'before' ELSE 'after' END AS period, ts_ns, dur_ns,
             sum(requests) AS requests, sum(bytes) AS bytes, max(depth) AS depth, sum(driver_ns) AS driver_ns
      FROM thinned.io_totals
      WHERE {scope} AND op IN ('read', 'write') AND requests > 0 AND dur_ns > 0 AND {around}
      GROUP BY 1, 2, 3)
GROUP BY 1 ORDER BY min(ts_ns)
