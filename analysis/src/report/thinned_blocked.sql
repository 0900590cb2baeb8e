  UNION ALL
  SELECT host, NULL AS cgroup, coalesce(kind, 'unknown') AS name, CAST(span_ts AS BIGINT) * 1000 AS begin_ns, span_ns,
         1e0 * total_ns / greatest(span_ns, 1) AS weight
  FROM (SELECT * FROM thinned.waits UNION ALL SELECT * FROM thinned.short_waits) WHERE NOT is_kernel_thread AND {hosts} AND {filter}
