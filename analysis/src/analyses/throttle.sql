-- Who was held back. Waits of I/Os that were held at once add up to more than the time that passed.
-- `planned` counts the stalls whose length is the kernel's plan, `unmeasured` the waits that have none.
SELECT host, kind, device, cgroup, pid, comm, count(*) AS waits,
       sum(coalesce(dur_ns, open_ns)) AS total_ns,
       CAST(round(avg(dur_ns)) AS BIGINT) AS mean_ns,
       max(coalesce(dur_ns, open_ns)) AS max_ns,
       count(*) FILTER (WHERE NOT is_measured AND dur_ns IS NOT NULL) AS planned,
       count(*) FILTER (WHERE coalesce(dur_ns, open_ns) IS NULL) AS unmeasured,
       count(open_ns) AS still_held
FROM throttle
WHERE {filter}
GROUP BY host, kind, device, cgroup, pid, comm
ORDER BY total_ns DESC NULLS LAST, waits DESC, host, kind, device, cgroup, pid, comm
