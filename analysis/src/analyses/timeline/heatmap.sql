-- I/Os by period, and by latency from ge_ns up to twice that.
WITH rows AS (
{ios})
SELECT host, device, {ts} AS ts,
       CAST(power(2.0, floor(log2(CAST(greatest(coalesce(exact_ns, gt_ns), 1) AS DOUBLE)))) AS BIGINT) AS ge_ns, sum(in_bucket) AS count
FROM rows
WHERE in_bucket > 0
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
