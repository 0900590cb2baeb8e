SELECT file, op, comm, count(*) AS calls, sum(coalesce(dur_ns, open_ns)) AS total_ns,
       max(coalesce(dur_ns, open_ns)) AS max_ns,
       sum(io_wait_ns) AS io_wait_ns, sum(journal_ns) AS journal_ns, sum(throttled_ns) AS throttled_ns
FROM vfs
WHERE {stack} AND {calls} AND {during}
GROUP BY 1, 2, 3 ORDER BY total_ns DESC, 1, 2, 3 LIMIT 5
