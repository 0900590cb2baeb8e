SELECT host, cgroup, total_ns
FROM (SELECT *, row_number() OVER (PARTITION BY host ORDER BY total_ns DESC, cgroup) AS place
      FROM (SELECT host, cgroup, sum(coalesce(io_some_ns, 0) + coalesce(memory_some_ns, 0)
                                     + greatest(cpu_some_ns, cpu_throttled_ns, 0)) AS total_ns
            FROM {pressure} WHERE cgroup <> '/' AND {hosts} AND {cgroups} GROUP BY 1, 2))
WHERE total_ns > 0 AND place <= 50
ORDER BY host, place
