SELECT op, nullif(has_flush, false) AS is_durable, period, count(*) AS ios,
       CAST((count(*) - 1) * 1e9 / CASE WHEN period <> 'between' THEN nullif(greatest(
            max(ts_ns) - min(ts_ns) - CASE period WHEN 'during' THEN {quiet_ns} ELSE 0 END, 0), 0) END
            AS BIGINT) AS iops,
       CAST(avg(bytes) AS BIGINT) AS mean_bytes,
       CAST(avg(q2g_ns) AS BIGINT) AS q2g_ns, CAST(avg(q2d_ns) AS BIGINT) AS q2d_ns,
       CAST(avg(device_ns) AS BIGINT) AS device_ns, CAST(avg({latency}) AS BIGINT) AS mean_ns,
       CAST(percentile({latency}, 0.99) AS BIGINT) AS p99_ns
FROM (SELECT *, CASE WHEN {windows} THEN 'during' WHEN ts < {since} THEN 'before'
                     WHEN ts < {until} AND {quiet_ns} > 0 THEN 'between' ELSE 'after' END AS period,
             (op = 'write' AND rwbs LIKE '%F%') AS has_flush
      FROM io WHERE {scope} AND {victim} AND {around})
GROUP BY 1, 2, 3 ORDER BY 1, 2 NULLS FIRST, min(ts_ns)
