-- Which sectors failed? EAGAIN (11) and EOPNOTSUPP (95) are answers, not faults. The kernel also
-- refuses readahead (A) by design, so that counts only if the data was bad (61, 84).
SELECT host, device, op, error, count(*) AS ios,
       min(sector) AS first_sector, max(sector + bytes / 512 - 1) AS last_sector
FROM io
WHERE error NOT IN (0, 11, 95) AND (rwbs NOT LIKE '%A%' OR error IN (61, 84))
GROUP BY ALL
ORDER BY ios DESC
