-- Of each kind, the owners that were held longest keep their names.
WITH spread AS (
{spread}
), named AS (
  SELECT *, row_number() OVER (PARTITION BY host, device, kind ORDER BY own_ns DESC, who_cgroup, who_comm, who_pid) AS place
  FROM (SELECT host, device, kind, who_cgroup, who_comm, who_pid, sum(CAST(total_ns AS BIGINT)) AS own_ns
        FROM spread GROUP BY 1, 2, 3, 4, 5, 6)
)
SELECT s.host, s.device, s.kind, n.place IS NOT NULL AS is_named, n.who_cgroup, n.who_comm, n.who_pid,
       first, last, sum(first_ns) AS first_ns, sum(between_ns) AS between_ns, sum(last_ns) AS last_ns
FROM (SELECT * FROM named WHERE place <= {most}) n RIGHT JOIN spread s
  ON (n.host IS NOT DISTINCT FROM s.host) AND (n.device IS NOT DISTINCT FROM s.device) AND (n.kind IS NOT DISTINCT FROM s.kind)
 AND (n.who_cgroup IS NOT DISTINCT FROM s.who_cgroup) AND (n.who_comm IS NOT DISTINCT FROM s.who_comm)
 AND (n.who_pid IS NOT DISTINCT FROM s.who_pid)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9
