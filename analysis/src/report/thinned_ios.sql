SELECT ts, {comm} AS owner, cgroup, op, bytes, dur_ns AS felt_ns, queue_ns, file
FROM thinned.slow_io
WHERE {filter}
