SELECT host, coalesce(device, 'no disk') AS place, 'I/O' AS track, coalesce(op, 'I/O') AS name, CAST(ts AS BIGINT) AS wall_us, ts_ns,
       {latency} AS dur_ns, q2d_ns, {comm} AS comm, {pid} AS pid, cgroup,
       file, bytes, sector, nullif(error, 0) AS error, io_id AS id, CAST(NULL AS VARCHAR) AS stack
FROM io WHERE {filter}
UNION ALL
SELECT host, coalesce({process}, 'unknown'), 'calls', op, CAST(ts AS BIGINT), ts_ns, coalesce(dur_ns, open_ns), NULL,
       comm, pid, cgroup, file, bytes, NULL, CASE WHEN result < 0 THEN -result END, vfs_id, NULL
FROM vfs WHERE {above}
UNION ALL
SELECT host, coalesce(device, 'no disk'), 'throttles', kind, CAST(ts AS BIGINT), ts_ns, coalesce(dur_ns, open_ns), NULL,
       comm, pid, cgroup, file, NULL, NULL, NULL, io_id, NULL
FROM throttle WHERE {above}
UNION ALL
SELECT host, coalesce(device, 'no disk'), 'writeback', reason, CAST(ts AS BIGINT), ts_ns, coalesce(dur_ns, open_ns), NULL,
       comm, pid, cgroup, NULL, bytes, NULL, NULL, NULL, NULL
FROM writeback WHERE {stacks}
UNION ALL
SELECT host, coalesce(device, 'no disk'), 'journal', 'commit', CAST(ts AS BIGINT), ts_ns, dur_ns, NULL,
       NULL, NULL, NULL, NULL, NULL, NULL, NULL, journal_id, NULL
FROM journal WHERE {stacks}
