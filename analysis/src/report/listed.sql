SELECT host, device, CAST(ts AS BIGINT) AS ts_us, op, bytes, {felt} AS felt_ns, {held} AS held_ns, q2d_ns, device_ns,
       {owner} AS owner, cgroup AS who_cgroup, {comm} AS who_comm, {pid} AS who_pid, file, io_id,
       coalesce({top_layer}, false) AS is_top, {latency} IS NULL AS is_open
FROM {io}
WHERE {filter}
ORDER BY {first}felt_ns DESC, io_id
LIMIT {limit}
