  SELECT host, device, 'writeback' AS kind, CAST(NULL AS VARCHAR) AS who_cgroup, CAST(NULL AS VARCHAR) AS who_comm,
         CAST(NULL AS BIGINT) AS who_pid, {span}
  FROM {schema}writeback WHERE coalesce(pages, 1) > 0 AND {places}
  UNION ALL
  SELECT host, device, kind, cgroup AS who_cgroup, CASE WHEN kind = 'dirty' THEN comm ELSE {comm} END AS who_comm,
         {pid} AS who_pid, {span}
  FROM {schema}throttle WHERE {places} AND {who}
