SELECT who_cgroup, who_comm, who_pid
FROM (SELECT *, row_number() OVER (PARTITION BY host, device ORDER BY harm_ns DESC, victim_ns DESC, who_cgroup, who_comm, who_pid) AS place
      FROM (SELECT host, device, who_cgroup, who_comm, who_pid, sum(wait_ns) AS victim_ns,
                   sum(CASE WHEN kind = 'neighbour' THEN blocked_ns ELSE 0 END) AS harm_ns
            FROM (
{shares})
            GROUP BY 1, 2, 3, 4, 5))
WHERE place <= {victims}
