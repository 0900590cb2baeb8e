-- Latency in buckets that double.
WITH rows AS (
{ios})
SELECT {names}, ge_ns, greatest(2 * ge_ns, 1) AS lt_ns, sum(in_bucket) AS count
FROM (SELECT {keys}, in_bucket,
             CASE WHEN coalesce(exact_ns, gt_ns) = 0 THEN 0
                  ELSE CAST(power(2.0, floor(log2(CAST(coalesce(exact_ns, gt_ns) AS DOUBLE)))) AS BIGINT) END AS ge_ns
      FROM rows WHERE in_bucket > 0)
GROUP BY {names}, ge_ns
ORDER BY {names}, ge_ns
