-- The slowest calls, with those that had not returned.
SELECT host, ts, op, dur_ns, open_ns, waited_for, pid, comm, cgroup, result, file
FROM vfs
WHERE {filter}
ORDER BY coalesce(dur_ns, open_ns) DESC, ts_ns
LIMIT {limit}
