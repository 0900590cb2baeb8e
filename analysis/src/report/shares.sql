SELECT *, CASE WHEN source IN ('others', 'nobody') THEN source
               WHEN (for_cgroup IS NOT DISTINCT FROM who_cgroup) AND (for_comm IS NOT DISTINCT FROM who_comm)
                AND (for_pid IS NOT DISTINCT FROM who_pid) THEN 'itself'
               WHEN source <> 'itself' THEN source
               WHEN regexp_replace(who_comm, '[0-9]', '', 'g') <> regexp_replace(for_comm, '[0-9]', '', 'g') THEN 'neighbour'
               ELSE source END AS kind
FROM (SELECT host, device, ts, source, {victim}, {aggressor}, wait_ns, blocked_ns
      FROM (SELECT *, victim AS cgroup, victim_pid AS pid, victim_comm AS comm FROM blame)
      WHERE {filter})
