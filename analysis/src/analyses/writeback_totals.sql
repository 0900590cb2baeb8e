-- Flusher passes by device and reason, and then for all reasons.
SELECT host, device, coalesce(named, 'all') AS reason, passes, pages, bytes, total_ns, max_ns
FROM (
  SELECT host, device, reason AS named, count(*) AS passes, sum(pages) AS pages, sum(bytes) AS bytes,
         sum(dur_ns) AS total_ns, max(dur_ns) AS max_ns
  FROM writeback
  WHERE {filter}
  GROUP BY GROUPING SETS ((host, device, reason), (host, device))
)
ORDER BY host, device, named NULLS LAST
