  SELECT host, cgroup, name, CAST(ts AS BIGINT) * 1000 AS begin_ns, dur_ns AS length_ns,
         CAST(CASE name WHEN 'io' THEN io_some_ns WHEN 'memory' THEN memory_some_ns WHEN 'cpu' THEN cpu_some_ns
                        ELSE cpu_throttled_ns END AS DOUBLE) / greatest(dur_ns, 1) AS weight
  FROM {pressure} CROSS JOIN (VALUES ('io'), ('memory'), ('cpu'), ('quota')) AS resources(name)
  WHERE {hosts} AND (cgroup IS NULL OR {pressed})
