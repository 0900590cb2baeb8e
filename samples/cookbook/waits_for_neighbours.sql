-- In which seconds did one cgroup wait for another?
SELECT date_trunc('second', ts) AS second, host, device, victim, aggressor, sum(blocked_ns) AS blocked_ns
FROM blame
WHERE source = 'neighbour' AND aggressor <> victim
GROUP BY ALL
ORDER BY second, blocked_ns DESC
