SELECT CASE WHEN ts < {since} - INTERVAL '1 second' THEN 'before'
            WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       sum(count) AS reads,
       round(100.0 * sum(CASE WHEN gt_ns >= 1000000 THEN count ELSE 0 END) / sum(count), 1) AS over_1ms_pct
FROM vfs_histogram
WHERE {disk} AND {victim_cgroup} AND op IN ('read', 'fault') AND {around}
GROUP BY 1 ORDER BY min(ts_ns)
