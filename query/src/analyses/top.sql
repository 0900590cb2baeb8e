-- Rates are over the time that was recorded. By Little's law, total latency over that time is the
-- mean number of I/Os outstanding.
WITH recorded(host, seconds) AS (VALUES {recorded}),
groups AS (
  SELECT {keys}, count(*) AS ios,
         coalesce(sum(bytes) FILTER (WHERE op = 'read'), 0) AS read_bytes,
         coalesce(sum(bytes) FILTER (WHERE op IN ('write', 'zone_append')), 0) AS write_bytes,
         avg(q2c_ns) AS mean, percentile(q2c_ns, 0.99) AS p99, sum(q2c_ns) AS outstanding_ns
  FROM io
  WHERE {filter}
  GROUP BY {keys}
)
SELECT {keys}, ios,
       round(ios / nullif(seconds, 0), 1) AS iops,
       read_bytes, write_bytes,
       CAST(round((read_bytes + write_bytes) / nullif(seconds, 0)) AS BIGINT) AS bytes_per_s,
       CAST(round(mean) AS BIGINT) AS mean_ns,
       CAST(round(p99) AS BIGINT) AS p99_ns,
       round(outstanding_ns / 1e9 / nullif(seconds, 0), 2) AS depth
FROM groups JOIN recorded USING (host)
ORDER BY {ranking} DESC NULLS LAST, ios DESC, {keys}{limit}
