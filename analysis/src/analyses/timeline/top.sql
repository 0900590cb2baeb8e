-- Rates are over the time that was recorded. The percentile is from a histogram where `is_estimate`.
WITH rows AS (
{ios}), groups AS (
  SELECT {keys}, sum(ios) AS ios, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes,
         CAST(round(1e0 * sum(total_ns) / nullif(sum(measured), 0)) AS BIGINT) AS mean_ns, {p99} AS p99_ns,
         sum(total_ns) AS outstanding_ns, sum(in_flight) AS in_flight, sum(partial) AS partial, bool_or(is_thinned) AS is_estimate
  FROM rows GROUP BY {keys}
)
SELECT {keys}, ios, round(ios / seconds, 1) AS iops, read_bytes, write_bytes,
       CAST(round((read_bytes + write_bytes) / seconds) AS BIGINT) AS bytes_per_s, mean_ns, p99_ns,
       round(outstanding_ns / 1e9 / seconds, 2) AS depth, in_flight, partial, is_estimate
FROM groups JOIN (SELECT name, nullif(recorded_s, 0) AS seconds FROM (VALUES {recorded}) AS recorded(name, recorded_s, end_ns)) ON host = name
WHERE ios > 0
ORDER BY {ranking} DESC NULLS LAST, ios DESC, {keys}{limit}
