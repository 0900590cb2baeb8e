-- Latency in buckets that double: above gt_ns, up to and including le_ns.
WITH buckets AS (
  SELECT {keys}, count,
         CAST(power(2.0, ceil(log2(CAST(greatest(le_ns, 1) AS DOUBLE)))) AS BIGINT) AS end_ns
  FROM {calls}
  WHERE {filter}
)
SELECT {keys}, end_ns / 2 AS gt_ns, end_ns AS le_ns, sum(count) AS count
FROM buckets
GROUP BY {keys}, end_ns
ORDER BY {keys}, end_ns
