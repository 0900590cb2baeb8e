UNION ALL
SELECT host, coalesce({process}, 'unknown'), 'waits', coalesce(kind, 'unknown'), CAST(ts AS BIGINT), ts_ns,
       coalesce(dur_ns, open_ns), NULL, comm, pid, cgroup, file, NULL, NULL, NULL, wait_id, stack
FROM waits WHERE {sleeps}
