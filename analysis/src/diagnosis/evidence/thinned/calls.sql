SELECT file, op, comm, sum(stands_for) AS calls, sum(total_ns) AS total_ns, max(coalesce(dur_ns, open_ns)) AS max_ns
FROM thinned.vfs
WHERE {stack} AND {calls} AND {during}
GROUP BY 1, 2, 3 ORDER BY total_ns DESC, 1, 2, 3 LIMIT 5
