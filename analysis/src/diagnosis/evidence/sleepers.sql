SELECT cgroup, CASE WHEN min(comm) = max(comm) THEN min(comm) END AS comm, nullif(is_chosen, false) AS is_victim,
       count(DISTINCT tid) AS threads, sum(blocked_ns) AS blocked_ns, max(coalesce(dur_ns, open_ns)) AS longest_ns,
       nullif(count(open_ns), 0) AS still_asleep
FROM (SELECT *, coalesce({task}, false) AS is_chosen FROM (SELECT * FROM {thinned}waits UNION ALL SELECT * FROM {thinned}short_waits))
WHERE {host} AND NOT is_kernel_thread AND {sleeps} AND {during}
GROUP BY cgroup, is_chosen, CASE WHEN NOT is_chosen THEN comm END
ORDER BY is_chosen DESC, blocked_ns DESC, 1, 2 LIMIT 5
