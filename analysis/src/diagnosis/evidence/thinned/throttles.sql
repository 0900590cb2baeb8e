SELECT kind, device, cgroup, CASE WHEN min(comm) = max(comm) THEN min(comm) END AS comm,
       nullif(is_chosen, false) AS is_victim, sum(stands_for) AS waits, nullif(sum(total_ns), 0) AS total_ns,
       nullif(sum(total_ns), 0) / sum(stands_for) AS mean_ns, max(coalesce(dur_ns, open_ns)) AS max_ns,
       max(dirty_bytes) AS dirty_bytes, max(limit_bytes) AS limit_bytes
FROM (SELECT *, coalesce({chosen}, false) AS is_chosen FROM thinned.throttle WHERE {host} AND kind = {kind} AND {during})
GROUP BY kind, device, cgroup, is_chosen, CASE WHEN NOT is_chosen THEN comm END
ORDER BY is_chosen DESC, total_ns DESC NULLS LAST, waits DESC, 2, 3, 4 LIMIT 5
