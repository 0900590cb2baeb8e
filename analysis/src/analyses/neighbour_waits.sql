-- Each victim's waiting, by whom it is charged to. A row without an aggressor says why in `kind`.
CREATE OR REPLACE TABLE party_waits AS
WITH named AS (
  SELECT host, device, source, wait_ns, blocked_ns,
         regexp_replace(victim_comm, '[0-9]', '', 'g') <> regexp_replace(aggressor_comm, '[0-9]', '', 'g') AS is_other_work,
         coalesce({victim}, 'unknown') AS victim_name, {aggressor} AS aggressor_name
  FROM (SELECT *, victim AS cgroup, victim_pid AS pid, victim_comm AS comm FROM blame)
  WHERE {stacks} AND {who}
), sorted AS (
  SELECT *, CASE WHEN aggressor_name = victim_name THEN 'itself'
                 WHEN source = 'itself' AND is_other_work THEN 'neighbour'
                 WHEN source = 'neighbour' AND aggressor_name IS NULL THEN 'others'
                 ELSE source END AS kind
  FROM named
)
SELECT host, device, victim_name AS victim, kind,
       CASE WHEN kind = 'neighbour' THEN aggressor_name END AS aggressor,
       sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns
FROM sorted
GROUP BY 1, 2, 3, 4, 5;
