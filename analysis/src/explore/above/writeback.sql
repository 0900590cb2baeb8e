  SELECT host, reason, device, CAST(ts AS BIGINT) * 1000 AS start_ns,
         coalesce(dur_ns, open_ns) AS length_ns, coalesce(dur_ns, open_ns) AS total_ns
  FROM writeback WHERE coalesce(pages, 1) > 0 AND {filter}
