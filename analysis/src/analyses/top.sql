-- Rates are over the time that was recorded. By Little's law, the time that I/Os were outstanding,
-- over that time, is the mean queue depth. An I/O in flight is outstanding until the end.
WITH recorded(name, seconds, end_ns) AS (VALUES {recorded}),
timed AS (
  SELECT *, end_ns - CAST(ts AS BIGINT) * 1000 AS left_ns
  FROM {io} JOIN recorded ON host = name
  WHERE {filter}
), groups AS (
  SELECT {keys}, nullif(max(seconds), 0) AS seconds, count(*) AS ios,
         CASE WHEN count(op) > 0 THEN coalesce(sum(bytes) FILTER (WHERE op = 'read'), 0) END AS read_bytes,
         CASE WHEN count(op) > 0 THEN coalesce(sum(bytes) FILTER (WHERE op IN ('write', 'zone_append')), 0) END AS write_bytes,
         avg({latency}) AS mean, percentile({latency}, 0.99) AS p99,
         sum(CASE WHEN state = 'in_flight' OR {latency} > left_ns THEN left_ns ELSE {latency} END) AS outstanding_ns,
         count(*) FILTER (WHERE state = 'in_flight') AS in_flight,
         count(*) FILTER (WHERE state = 'partial') AS partial
  FROM timed
  GROUP BY {keys}
)
SELECT {keys}, ios,
       round(ios / seconds, 1) AS iops,
       read_bytes, write_bytes,
       CAST(round((read_bytes + write_bytes) / seconds) AS BIGINT) AS bytes_per_s,
       CAST(round(mean) AS BIGINT) AS mean_ns,
       CAST(round(p99) AS BIGINT) AS p99_ns,
       round(outstanding_ns / 1e9 / seconds, 2) AS depth,
       in_flight, partial
FROM groups
ORDER BY {ranking} DESC NULLS LAST, ios DESC, {keys}{limit}
