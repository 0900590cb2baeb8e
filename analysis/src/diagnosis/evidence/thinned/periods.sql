SELECT op, nullif(has_flush, false) AS is_durable, period, sum(ios) AS ios, CAST(sum(ios) * 1e9 / nullif(sum(dur_ns), 0) AS BIGINT) AS iops,
       sum(bytes) / sum(ios) AS mean_bytes, nullif(sum(request_wait_ns), 0) / sum(ios) AS q2g_ns,
       nullif(sum(queue_ns), 0) / sum(ios) AS q2d_ns, sum(total_ns) / sum(ios) AS mean_ns, max(max_ns) AS max_ns
FROM (SELECT op, (op = 'write' AND rwbs LIKE '%F%') AS has_flush, ts_ns, dur_ns,
             CASE WHEN {windows} THEN 'during' WHEN ts < {since} THEN 'before'
                  WHEN ts < {until} AND {quiet_ns} > 0 THEN 'between' ELSE 'after' END AS period,
             sum(count) AS ios, sum(bytes) AS bytes, sum(request_wait_ns) AS request_wait_ns, sum(queue_ns) AS queue_ns,
             sum(total_ns) AS total_ns, max(max_ns) AS max_ns
      FROM thinned.io_totals WHERE {scope} AND {victim} AND count > 0 AND {around}
      GROUP BY 1, 2, 3, 4, 5)
GROUP BY 1, 2, 3 ORDER BY 1, 2 NULLS FIRST, min(ts_ns)
