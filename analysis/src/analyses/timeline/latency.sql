-- Latency percentiles, which are from a histogram where `is_estimate`.
WITH rows AS (
{ios})
SELECT {keys}, sum(measured) AS count, CAST(round(1e0 * sum(total_ns) / nullif(sum(measured), 0)) AS BIGINT) AS mean_ns,
       {percentiles},
       max(max_ns) AS max_ns, sum(in_flight) AS in_flight, sum(partial) AS partial, bool_or(is_thinned) AS is_estimate
FROM rows
GROUP BY {positions} HAVING sum(measured + in_flight + partial) > 0
ORDER BY {positions}
