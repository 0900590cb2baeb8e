-- An I/O counts where it was queued, and its bytes and depth are spread over its time. This leaves out
-- the depth of those that never completed.
SELECT to_timestamp_micros(bin_ns / 1000) AS bin, owner, count(*) FILTER (WHERE start_ns >= bin_ns) AS ios,
       sum(CASE WHEN op = 'read' AND state <> 'in_flight' THEN 1e0 * bytes * inside_ns / length_ns ELSE 0 END) AS read_bytes,
       sum(CASE WHEN op IN ('write', 'zone_append') AND state <> 'in_flight' THEN 1e0 * bytes * inside_ns / length_ns ELSE 0 END) AS write_bytes,
       1e0 * sum(inside_ns) / {bin_ns} AS depth
FROM (SELECT *, least(start_ns + length_ns, bin_ns + {bin_ns}) - greatest(start_ns, bin_ns) AS inside_ns
      FROM (SELECT *, unnest(generate_series(start_ns - start_ns % {bin_ns}, start_ns + length_ns - 1, {bin_ns})) AS bin_ns
            FROM (SELECT owner, op, state, bytes, CAST(ts AS BIGINT) * 1000 + 500 AS start_ns, greatest({latency}, 100) AS length_ns FROM felt)))
WHERE bin_ns >= {since} AND bin_ns < {until}
GROUP BY 1, 2
ORDER BY 1, 2
