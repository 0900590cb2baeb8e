-- An I/O counts in the interval in which it began, and adds to the depth of each in which it was
-- outstanding. Rates are over the part of an interval that was recorded.
WITH spans(name, from_us, to_us) AS (VALUES {spans}),
recorded AS (
  SELECT name, n, sum(least(to_us, (n + 1) * {step_us}) - greatest(from_us, n * {step_us})) / 1e6 AS recorded_s
  FROM (SELECT *, unnest(generate_series(from_us / {step_us}, to_us / {step_us})) AS n FROM spans)
  GROUP BY name, n
), timed AS (
  SELECT {keys}, op AS direction, bytes, {latency}, state, CAST(ts AS BIGINT) * 1000 AS start_ns,
         CASE WHEN state = 'in_flight' THEN last_ns
              ELSE least(CAST(ts AS BIGINT) * 1000 + coalesce({latency}, 0), last_ns) END AS end_ns
  FROM {io} JOIN (SELECT name, max(to_us) * 1000 AS last_ns FROM spans GROUP BY name) ON host = name
  WHERE {filter}
), pieces AS (
  SELECT *, slot = start_ns / {step_us}000 AS began,
         greatest(least(end_ns, (slot + 1) * {step_us}000) - greatest(start_ns, slot * {step_us}000), 0) AS inside_ns
  FROM (SELECT *, unnest(generate_series(start_ns / {step_us}000, greatest(start_ns, end_ns - 1) / {step_us}000)) AS slot
        FROM timed)
), groups AS (
  SELECT {keys}, slot, count(*) FILTER (WHERE began) AS ios,
         CASE WHEN count(direction) > 0 THEN coalesce(sum(bytes) FILTER (WHERE began AND direction = 'read'), 0) END AS read_bytes,
         CASE WHEN count(direction) > 0 THEN coalesce(sum(bytes) FILTER (WHERE began AND direction IN ('write', 'zone_append')), 0) END AS write_bytes,
         avg(CASE WHEN began THEN {latency} END) AS mean, percentile(CASE WHEN began THEN {latency} END, 0.99) AS p99,
         sum(inside_ns) AS outstanding_ns,
         count(*) FILTER (WHERE began AND state = 'in_flight') AS in_flight,
         count(*) FILTER (WHERE began AND state = 'partial') AS partial
  FROM pieces
  GROUP BY {keys}, slot
), rates AS (
  SELECT {keys}, slot, ios, round(ios / seconds, 1) AS iops, read_bytes, write_bytes,
         CAST(round((read_bytes + write_bytes) / seconds) AS BIGINT) AS bytes_per_s,
         CAST(round(mean) AS BIGINT) AS mean_ns, CAST(round(p99) AS BIGINT) AS p99_ns,
         round(outstanding_ns / 1e9 / seconds, 2) AS depth, in_flight, partial
  FROM groups LEFT JOIN (SELECT name, n, nullif(recorded_s, 0) AS seconds FROM recorded) ON host = name AND slot = n
  WHERE ios > 0 OR seconds IS NOT NULL
), ranked AS (
  SELECT *, row_number() OVER (PARTITION BY slot ORDER BY {ranking} DESC NULLS LAST, ios DESC, {keys}) AS place
  FROM rates
)
SELECT host, to_timestamp_micros(slot * {step_us}) AS ts, {own_keys}, ios, iops, read_bytes, write_bytes,
       bytes_per_s, mean_ns, p99_ns, depth, in_flight, partial
FROM ranked{limit}
ORDER BY slot, place
