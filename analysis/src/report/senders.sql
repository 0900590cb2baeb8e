-- Each disk's owners, with those that took most of its time first.
SELECT *, sum(ios) OVER (PARTITION BY host, device) AS disk_ios, sum(total_ns) OVER (PARTITION BY host, device) AS disk_ns,
       row_number() OVER (PARTITION BY host, device ORDER BY total_ns DESC, ios DESC, who_cgroup, who_comm, who_pid) AS place
FROM (SELECT host, device, who_cgroup, who_comm, who_pid, max(mapper_name) AS mapper_name, sum(ios) AS ios,
             coalesce(sum(total_ns), 0) AS total_ns, max(max_ns) AS max_ns
      FROM (
{rows}) AS rows
      GROUP BY 1, 2, 3, 4, 5 HAVING sum(ios) > 0)
ORDER BY place, disk_ns DESC, host, device
LIMIT 50000
