  -- A row for each I/O that has its events, and for each window of the thinned past one of sums and one for each bucket.
  SELECT * EXCLUDE (ts) FROM (
{events})
  UNION ALL
  SELECT {names}, ios, ios AS measured, read_bytes, write_bytes, bytes, total_ns, max_ns, request_wait_ns, queue_ns, errors,
         0 AS in_flight, 0 AS partial, NULL AS exact_ns, gt_ns, le_ns, in_bucket, 1024 * in_bucket AS weight, true AS is_thinned
  FROM (
{windows})
