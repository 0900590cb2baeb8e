  SELECT host, coalesce(kind, 'unknown') AS kind, comm, stack, is_kernel_thread, CAST(ts AS BIGINT) * 1000 AS start_ns,
         coalesce(dur_ns, open_ns) AS length_ns, blocked_ns AS total_ns
  FROM waits WHERE {filter}
  UNION ALL
  -- A sample stands for the short sleeps that its thread had before it.
  SELECT host, coalesce(kind, 'unknown'), comm, stack, is_kernel_thread, CAST(ts AS BIGINT) * 1000 + dur_ns - blocked_ns,
         blocked_ns AS length_ns, blocked_ns AS total_ns
  FROM short_waits WHERE {filter}
