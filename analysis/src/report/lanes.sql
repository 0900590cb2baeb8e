-- Of each kind, the owners that were held longest keep their names.
SELECT host, device, kind, place <= {most} AS is_named, CASE WHEN place <= {most} THEN who_cgroup END AS who_cgroup,
       CASE WHEN place <= {most} THEN who_comm END AS who_comm, CASE WHEN place <= {most} THEN who_pid END AS who_pid,
       first, last, sum(first_ns) AS first_ns, sum(between_ns) AS between_ns, sum(last_ns) AS last_ns
FROM (SELECT *, dense_rank() OVER (PARTITION BY host, device, kind ORDER BY own_ns DESC, who_cgroup, who_comm, who_pid) AS place
      FROM (SELECT *, sum(CAST(total_ns AS BIGINT)) OVER (PARTITION BY host, device, kind, who_cgroup, who_comm, who_pid) AS own_ns
            FROM (
{spread})))
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9
