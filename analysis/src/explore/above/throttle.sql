  SELECT host, kind, {owner} AS owner, CAST(ts AS BIGINT) * 1000 AS start_ns,
         coalesce(dur_ns, open_ns) AS length_ns, coalesce(dur_ns, open_ns) AS total_ns
  FROM throttle WHERE {filter}
