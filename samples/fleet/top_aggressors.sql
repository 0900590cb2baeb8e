-- The cgroups that cost other cgroups' threads the most time.
-- Any two that share a busy disk are charged something: `ioquery neighbours` says whether one is a culprit.
SELECT aggressor, count(DISTINCT host) AS hosts, count(DISTINCT coalesce(victim, 'unknown')) AS victims,
       sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns
FROM blame
WHERE source = 'neighbour' AND aggressor <> coalesce(victim, 'unknown')
GROUP BY aggressor
ORDER BY blocked_ns DESC, wait_ns DESC, aggressor
