SELECT host, device, op, sum(measured) AS ios, {p50} AS p50_ns,
       {p99} AS p99_ns, max(max_ns) AS max_ns, bool_or(is_thinned) AS is_estimate
FROM (
{rows}) AS rows
GROUP BY 1, 2, 3 HAVING sum(measured) > 0
ORDER BY ios DESC, 1, 2, 3
LIMIT 24
