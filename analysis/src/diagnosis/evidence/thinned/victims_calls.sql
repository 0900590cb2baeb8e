SELECT sum(stands_for) AS calls, sum(total_ns) / sum(stands_for) AS mean_ns,
       CAST(sum(1e0 * total_ns * io_wait_ns / nullif(dur_ns, 0)) / sum(stands_for) AS BIGINT) AS mean_io_wait_ns,
       CAST(sum(1e0 * total_ns * journal_ns / nullif(dur_ns, 0)) / sum(stands_for) AS BIGINT) AS mean_journal_ns
FROM thinned.vfs
WHERE {stack} AND {task} AND {calls} AND {during}
HAVING count(*) > 0
