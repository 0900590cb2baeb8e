SELECT count(*) AS calls, CAST(avg(coalesce(dur_ns, open_ns)) AS BIGINT) AS mean_ns,
       CAST(avg(io_wait_ns) AS BIGINT) AS mean_io_wait_ns, CAST(avg(journal_ns) AS BIGINT) AS mean_journal_ns
FROM vfs
WHERE {stack} AND {task} AND {calls} AND {during}
HAVING count(*) > 0
