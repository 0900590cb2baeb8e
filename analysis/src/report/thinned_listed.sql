-- The slowest of each owner in each stretch come first.
SELECT * FROM (
  SELECT *, row_number() OVER (PARTITION BY host, device, owner, stretch ORDER BY felt_ns DESC, ts_us) AS turn
  FROM (SELECT host, device, CAST(ts AS BIGINT) AS ts_us, op, bytes, dur_ns AS felt_ns, nullif(queue_ns, 0) AS q2d_ns,
               {owner} AS owner, cgroup AS who_cgroup, {comm} AS who_comm, {pid} AS who_pid, file,
               coalesce({top_layer}, false) AS is_top, {bin} / 8 AS stretch
        FROM thinned.slow_io WHERE dur_ns IS NOT NULL AND {filter}))
ORDER BY turn, felt_ns DESC, ts_us
LIMIT {limit}
