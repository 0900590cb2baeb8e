-- There are two buckets to each doubling. I/Os without a latency have none, and count only towards the throughput.
SELECT host, device, bin, {bucket} AS bucket,
       owner, count(*) AS ios,
       sum(CASE WHEN op = 'read' THEN bytes ELSE 0 END) AS read_bytes,
       sum(CASE WHEN op IN ('write', 'zone_append') THEN bytes ELSE 0 END) AS write_bytes,
       max(felt_ns) AS max_ns, first_value(io_id ORDER BY felt_ns DESC, io_id) AS slowest_id
FROM (SELECT host, device, op, bytes, io_id, {felt} AS felt_ns,
             {bin} AS bin,
             {owner} AS owner
      FROM {io}
      WHERE {filter})
GROUP BY 1, 2, 3, 4, 5
ORDER BY 1, 2, 3, 4, 5
