-- `blocked_ns` includes `short_ns`, which is estimated from samples. The other figures are of the long
-- sleeps. A holder or a root is named if it has over half of the group's time.
WITH {sleeps}, named AS (
  SELECT *, CASE WHEN kind = 'unknown' THEN stack END AS unknown_stack,
         holder_comm || coalesce(' in ' || nullif(holder_cgroup, '/'), '') AS holder,
         CASE WHEN behind_id IS NOT NULL THEN concat_ws(' of ', coalesce(root_kind, 'unknown'), root_comm) END AS root
  FROM clipped
), parts AS (
  SELECT {keys}, holder, root, count(*) FILTER (WHERE NOT is_short) AS long_waits, sum(inside_ns) AS part_ns,
         sum(CASE WHEN is_short THEN inside_ns ELSE 0 END) AS sampled_ns,
         max(length_ns) FILTER (WHERE NOT is_short) AS longest_ns,
         sum(runqueue_ns) FILTER (WHERE NOT is_short) AS for_cpu_ns, count(open_ns) AS open_waits
  FROM named
  GROUP BY {keys}, holder, root
), shares AS (
  SELECT *, sum(part_ns) OVER (PARTITION BY {keys}) AS group_ns,
         sum(part_ns) OVER (PARTITION BY {keys}, holder) AS holder_ns,
         sum(part_ns) OVER (PARTITION BY {keys}, root) AS root_ns
  FROM parts
)
SELECT {keys}, sum(long_waits) AS waits, sum(part_ns) AS blocked_ns, sum(sampled_ns) AS short_ns,
       max(longest_ns) AS max_ns, sum(for_cpu_ns) AS runqueue_ns, sum(open_waits) AS not_ended,
       max(holder) FILTER (WHERE 2 * holder_ns > group_ns) AS mostly_held_by,
       max(root) FILTER (WHERE 2 * root_ns > group_ns) AS mostly_behind
FROM shares
GROUP BY {keys}
ORDER BY is_kernel_thread, blocked_ns DESC, {keys}{limit}
