  SELECT host, CAST(NULL AS VARCHAR) AS cgroup, coalesce(kind, 'unknown') AS name, CAST(ts AS BIGINT) * 1000 AS begin_ns,
         coalesce(dur_ns, open_ns) AS length_ns, CAST(blocked_ns AS DOUBLE) / greatest(coalesce(dur_ns, open_ns), 1) AS weight
  FROM waits WHERE NOT is_kernel_thread AND {hosts} AND {filter}
  UNION ALL
  -- A sample stands for the short sleeps that its thread had before it.
  SELECT host, NULL, coalesce(kind, 'unknown'), CAST(ts AS BIGINT) * 1000 + dur_ns - blocked_ns, blocked_ns, CAST(1 AS DOUBLE)
  FROM short_waits WHERE NOT is_kernel_thread AND {hosts} AND {filter}
