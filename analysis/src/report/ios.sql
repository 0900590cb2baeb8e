SELECT ts, {comm} AS owner, cgroup, op, bytes, {felt} AS felt_ns, q2d_ns, device_ns, file, io_id
FROM {io}
WHERE {filter}
