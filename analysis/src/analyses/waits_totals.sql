-- The kernel's exact sums of the sleeps that ended, however short. Kernel threads are in the root cgroup.
SELECT host, cgroup, sum(short_ns + long_ns) AS blocked_ns,
       sum(CASE WHEN reason = 'io' THEN short_ns + long_ns ELSE 0 END) AS for_io_ns,
       sum(CASE WHEN reason = 'memory' THEN short_ns + long_ns ELSE 0 END) AS for_memory_ns,
       sum(long_count) AS long_waits, sum(long_ns) AS long_ns,
       sum(short_count) AS short_waits, sum(short_ns) AS short_ns, sum(runqueue_ns) AS runqueue_ns
FROM wait_totals
WHERE {filter}
GROUP BY host, cgroup
ORDER BY blocked_ns DESC, host, cgroup{limit}
