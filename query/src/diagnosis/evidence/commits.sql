SELECT device, kind, count(*) AS commits, CAST(avg(dur_ns) AS BIGINT) AS mean_ns, max(dur_ns) AS max_ns
FROM journal
WHERE {stack} AND {during}
GROUP BY 1, 2 ORDER BY 1, 2
