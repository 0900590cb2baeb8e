SELECT op, error AS errno, count(*) AS ios, min(sector) AS first_sector,
       max(sector + bytes / 512 - 1) AS last_sector, min(file) AS a_file
FROM io
WHERE {disk} AND error NOT IN (0, {harmless}) AND {whole}
GROUP BY 1, 2 ORDER BY ios DESC, 1, 2 LIMIT 5
