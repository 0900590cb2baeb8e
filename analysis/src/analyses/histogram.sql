-- Latency in buckets that double: from ge_ns up to but not including lt_ns.
WITH buckets AS (
  SELECT {keys},
         CASE WHEN {stage} = 0 THEN 0
              ELSE CAST(power(2.0, floor(log2(CAST({stage} AS DOUBLE)))) AS BIGINT) END AS ge_ns
  FROM {io}
  WHERE {stage} IS NOT NULL AND {filter}
)
SELECT {names}, ge_ns, greatest(2 * ge_ns, 1) AS lt_ns, count(*) AS count
FROM buckets
GROUP BY {names}, ge_ns
ORDER BY {names}, ge_ns
