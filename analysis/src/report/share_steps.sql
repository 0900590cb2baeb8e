-- Each victim's waiting in each step, by whom it is charged to.
SELECT host, device, who_cgroup, who_comm, who_pid, kind, for_cgroup, for_comm, for_pid,
       CAST(ts AS BIGINT) * 1000 / {step_ns} AS step, sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns
FROM (
{shares})
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
