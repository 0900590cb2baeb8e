SELECT period, count(*) AS seconds, CAST(percentile(requests, 0.5) AS BIGINT) AS iops,
       CAST(percentile(bytes, 0.5) AS BIGINT) AS bytes_per_s, max(requests) AS most_iops, max(bytes) AS most_bytes_per_s,
       max(depth) AS most_in_driver, CAST(sum(d2c_ns) / sum(requests) AS BIGINT) AS d2c_ns
FROM (SELECT CASE WHEN second < 0 THEN 'before' WHEN second < greatest({length_ns} / 1000000000, 1) THEN 'during' ELSE 'after' END AS period, *
      FROM (SELECT floor((ts_ns + d2c_ns - {since_ns}) / 1e9) AS second, count(*) AS requests, sum(bytes) AS bytes,
                   max(depth) AS depth, sum(d2c_ns) AS d2c_ns
            FROM requests
            WHERE {scope} AND op IN ('read', 'write') AND bytes > 0 AND d2c_ns IS NOT NULL AND {around}
            GROUP BY 1))
GROUP BY 1 ORDER BY min(second)
