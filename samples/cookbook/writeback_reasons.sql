-- Why did the flushers write?
SELECT host, device, reason, count(*) AS passes, sum(pages) AS pages
FROM writeback
GROUP BY ALL
ORDER BY pages DESC NULLS LAST
