-- `ahead` reached the driver first and had not ended when this I/O was queued.
-- `beside` joined it in the driver. Those that were queued over a minute earlier are not counted.
SELECT CASE WHEN ts_ns + coalesce(q2d_ns, 0) < {dispatch} THEN 'ahead' ELSE 'beside' END AS place,
       cgroup, {comm} AS comm, {pid} AS pid,
       CASE WHEN op = 'write' AND content = 'cached' AND starts_with(comm, 'kworker') THEN 'writeback' ELSE op END AS op,
       count(*) AS ios, sum(bytes) AS bytes
FROM io
WHERE {disk} AND io_id <> {id} AND ts_ns BETWEEN {queued} - 60000000000 AND {ended}
  AND ts_ns + coalesce(q2d_ns, 0) < {ended} AND (ts_ns + {latency} > {queued} OR state = 'in_flight')
GROUP BY 1, 2, 3, 4, 5
ORDER BY ios DESC, 1, 2, 3, 4, 5
LIMIT 10
