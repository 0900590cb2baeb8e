-- Each device of each host: first those with failed I/Os, and then by their tail.
-- A stuck I/O has no latency, so it shows only as unfinished. Where events were lost, counts may be too low.
WITH measured AS (
  SELECT host, device, count(*) AS ios,
         -- EAGAIN, EOPNOTSUPP and refused readahead are answers, not faults.
         count(*) FILTER (WHERE error NOT IN (0, 11, 95) AND (rwbs NOT LIKE '%A%' OR error IN (61, 84))) AS failed,
         count(*) FILTER (WHERE state = 'in_flight') AS unfinished,
         avg(q2c_ns) AS mean_ns,
         -- percentile keeps each distinct value. Steps of 0.1% bound its memory, and its error to 0.05%.
         percentile(exp(rint(1000 * ln(q2c_ns + 1)) / 1000), 0.99) AS p99_ns,
         max(q2c_ns) AS max_ns
  FROM io
  GROUP BY host, device
), lost AS (
  SELECT host, sum(lost_events) AS host_lost_events FROM segments GROUP BY host
)
SELECT host, device, ios, failed, unfinished, bigint(mean_ns) AS mean_ns, bigint(p99_ns) AS p99_ns, max_ns,
       host_lost_events
FROM measured LEFT JOIN lost USING (host)
ORDER BY failed DESC, p99_ns DESC NULLS FIRST, host, device
