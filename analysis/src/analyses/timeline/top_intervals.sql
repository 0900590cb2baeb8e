-- Rates are over the part of an interval that was recorded. The percentile is from a histogram where `is_estimate`.
WITH spans(name, from_us, to_us) AS (VALUES {spans}),
recorded AS (
  SELECT name, n, nullif(sum(least(to_us, (n + 1) * {step_us}) - greatest(from_us, n * {step_us})), 0) / 1e6 AS seconds
  FROM (SELECT *, unnest(generate_series(from_us / {step_us}, to_us / {step_us})) AS n FROM spans)
  GROUP BY name, n
), rows AS (
{ios}), groups AS (
  SELECT {keys}, step, sum(ios) AS ios, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes,
         CAST(round(1e0 * sum(total_ns) / nullif(sum(measured), 0)) AS BIGINT) AS mean_ns, {p99} AS p99_ns,
         sum(total_ns) AS outstanding_ns, sum(in_flight) AS in_flight, sum(partial) AS partial, bool_or(is_thinned) AS is_estimate
  FROM rows GROUP BY {keys}, step
), rates AS (
  SELECT {keys}, step, ios, round(ios / seconds, 1) AS iops, read_bytes, write_bytes,
       CAST(round((read_bytes + write_bytes) / seconds) AS BIGINT) AS bytes_per_s, mean_ns, p99_ns,
       round(outstanding_ns / 1e9 / seconds, 2) AS depth, in_flight, partial, is_estimate
  FROM groups LEFT JOIN recorded ON host = name AND step = n
  WHERE ios > 0
), ranked AS (
  SELECT *, row_number() OVER (PARTITION BY step ORDER BY {ranking} DESC NULLS LAST, ios DESC, {keys}) AS place
  FROM rates
)
SELECT host, to_timestamp_micros(step * {step_us}) AS ts, {own_keys}, ios, iops, read_bytes, write_bytes,
       bytes_per_s, mean_ns, p99_ns, depth, in_flight, partial, is_estimate
FROM ranked{limit}
ORDER BY step, place
