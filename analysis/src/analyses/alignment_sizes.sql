-- Sizes in buckets that double: above gt_bytes, up to le_bytes.
WITH buckets AS (
  SELECT host, device, op, CAST(power(2.0, ceil(log2(CAST(bytes AS DOUBLE)))) AS BIGINT) AS le_bytes
  FROM io
  WHERE op IN ('read', 'write') AND bytes > 0 AND {filter}
)
SELECT host, device, op, le_bytes / 2 AS gt_bytes, le_bytes, count(*) AS count
FROM buckets
GROUP BY host, device, op, le_bytes
ORDER BY host, device, op, le_bytes
