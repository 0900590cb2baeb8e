SELECT kind, device, cgroup, comm, count(*) AS waits, sum(coalesce(dur_ns, open_ns)) AS total_ns,
       max(coalesce(dur_ns, open_ns)) AS max_ns, max(dirty_bytes) AS dirty_bytes, max(limit_bytes) AS limit_bytes
FROM throttle
WHERE {host} AND kind = {kind} AND {during}
GROUP BY 1, 2, 3, 4 ORDER BY total_ns DESC NULLS LAST, waits DESC, 2, 3, 4 LIMIT 5
