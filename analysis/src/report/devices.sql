SELECT host, device, max(mapper_name) AS mapper_name, count(*) AS ios, coalesce(sum({latency}), 0) AS total_ns
FROM io
WHERE {filter}
GROUP BY 1, 2
ORDER BY total_ns DESC, 1, 2
