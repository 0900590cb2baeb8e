SELECT host, ts, device, op, bytes, q2c_ns, q2d_ns, device_ns, {comm} AS owner, cgroup, file, io_id
FROM io
WHERE {latency} IS NOT NULL AND {top_layer}
ORDER BY {latency} DESC, io_id
LIMIT 15
