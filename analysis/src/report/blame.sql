-- Each victim's waiting in each step, by whom it is charged to. Neighbours with little part in it count as others.
WITH shares AS (
  SELECT host, device, CAST(ts AS BIGINT) * 1000 / {step_ns} AS step, source, {victim}, {aggressor},
         sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns
  FROM (SELECT *, victim AS cgroup, victim_pid AS pid, victim_comm AS comm FROM blame)
  WHERE {filter}
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
), named AS (
  SELECT *, concat_ws(chr(0), who_cgroup, who_comm, who_pid) AS victim_key, concat_ws(chr(0), for_cgroup, for_comm, for_pid) AS for_key
  FROM shares
), sorted AS (
  SELECT *, CASE WHEN source IN ('others', 'nobody') THEN source WHEN for_key = victim_key THEN 'itself'
                 WHEN source = 'itself' AND regexp_replace(who_comm, '[0-9]', '', 'g') <> regexp_replace(for_comm, '[0-9]', '', 'g') THEN 'neighbour'
                 ELSE source END AS kind
  FROM named
), summed AS (
  SELECT *, sum(CASE WHEN kind = 'neighbour' THEN blocked_ns ELSE 0 END) OVER (PARTITION BY host, device, victim_key) AS harm_ns,
         sum(wait_ns) OVER (PARTITION BY host, device, victim_key) AS victim_ns,
         sum(wait_ns) OVER (PARTITION BY host, device, victim_key, kind, for_key) AS pair_ns,
         max(wait_ns) OVER (PARTITION BY host, device, victim_key, kind, for_key) AS peak_ns
  FROM sorted
), ranked AS (
  SELECT *, dense_rank() OVER (PARTITION BY host, device ORDER BY harm_ns DESC, victim_ns DESC, victim_key) AS victim_rank,
         kind = 'neighbour' AND (dense_rank() OVER (PARTITION BY host, device, victim_key, kind ORDER BY pair_ns DESC, for_key) <= 4
                              OR dense_rank() OVER (PARTITION BY host, device, victim_key, kind ORDER BY peak_ns DESC, for_key) <= 2) AS is_named
  FROM summed
)
SELECT host, device, step, who_cgroup, who_comm, who_pid, CASE WHEN kind = 'neighbour' AND NOT is_named THEN 'others' ELSE kind END AS kind,
       CASE WHEN is_named THEN for_cgroup END AS for_cgroup, CASE WHEN is_named THEN for_comm END AS for_comm,
       CASE WHEN is_named THEN for_pid END AS for_pid, sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns
FROM ranked WHERE victim_rank <= {victims}
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
