SELECT device, reason, cgroup, count(*) AS passes, sum(bytes) AS bytes, sum(coalesce(dur_ns, open_ns)) AS total_ns
FROM writeback
WHERE {stack} AND coalesce(pages, 1) > 0 AND {around}
GROUP BY 1, 2, 3 ORDER BY bytes DESC NULLS LAST, 1, 2, 3 LIMIT 5
