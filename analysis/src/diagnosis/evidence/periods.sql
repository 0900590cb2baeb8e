SELECT op, CASE WHEN ts < {since} THEN 'before'
                WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       count(*) AS ios,
       CAST((count(*) - 1) * 1e9 / nullif(max(ts_ns) - min(ts_ns), 0) AS BIGINT) AS iops,
       CAST(avg(bytes) AS BIGINT) AS mean_bytes,
       CAST(avg(q2g_ns) AS BIGINT) AS q2g_ns, CAST(avg(q2d_ns) AS BIGINT) AS q2d_ns,
       CAST(avg(device_ns) AS BIGINT) AS device_ns, CAST(avg({latency}) AS BIGINT) AS mean_ns,
       CAST(percentile({latency}, 0.99) AS BIGINT) AS p99_ns
FROM io
WHERE {scope} AND {victim} AND {around}
GROUP BY 1, 2 ORDER BY op, min(ts_ns)
