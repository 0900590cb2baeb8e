-- Which sectors failed? EAGAIN (11) and EOPNOTSUPP (95) are answers, not faults.
SELECT host, device, op, error, count(*) AS ios,
       min(sector) AS first_sector, max(sector + bytes / 512 - 1) AS last_sector
FROM io
WHERE error NOT IN (0, 11, 95)
GROUP BY ALL
ORDER BY ios DESC
