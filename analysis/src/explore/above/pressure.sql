  SELECT host, resource, cgroup, CAST(ts AS BIGINT) * 1000 AS start_ns, dur_ns AS length_ns,
         least(dur_ns, coalesce(CASE resource WHEN 'io' THEN io_some_ns WHEN 'memory' THEN memory_some_ns
                                              WHEN 'cpu' THEN cpu_some_ns ELSE cpu_throttled_ns END, 0)) AS total_ns
  FROM pressure CROSS JOIN (VALUES ('io'), ('memory'), ('cpu'), ('quota')) AS resources(resource)
  WHERE coalesce(cgroup, '') <> '/' AND {filter}
