-- Waits by the bins in which they begin and end, with their time in those two.
WITH waits AS (
  SELECT host, device, 'writeback' AS name, ts, coalesce(dur_ns, open_ns) AS dur_ns FROM writeback
  WHERE coalesce(pages, 1) > 0 AND {shown}
  UNION ALL
  SELECT host, device, kind, ts, coalesce(dur_ns, open_ns) FROM throttle WHERE {shown} AND {who}
), placed AS (
  SELECT host, device, name, greatest(CAST(ts AS BIGINT) * 1000 - {start}, 0) AS start_ns,
         CAST(ts AS BIGINT) * 1000 - {start} + dur_ns AS end_ns
  FROM waits WHERE dur_ns > 0
)
SELECT host, device, name, start_ns / {bin_ns} AS first, end_ns / {bin_ns} AS last, count(*) AS waits,
       sum(least(end_ns, (start_ns / {bin_ns} + 1) * {bin_ns}) - start_ns) AS first_ns,
       sum(end_ns % {bin_ns}) AS last_ns
FROM placed WHERE end_ns > start_ns
GROUP BY 1, 2, 3, 4, 5
