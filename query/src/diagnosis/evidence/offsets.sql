SELECT io."partition", start_sector, op, count(*) AS ios,
       count(*) FILTER (WHERE (sector * 512 - {offset}) % {block} <> 0) AS off_at_start,
       count(*) FILTER (WHERE bytes % {block} <> 0) AS off_in_size,
       CAST(avg(q2c_ns) AS BIGINT) AS mean_ns
FROM (SELECT * FROM io WHERE {disk} AND op IN ('read', 'write') AND {during}) io
LEFT JOIN (SELECT DISTINCT device AS name, start_sector FROM devices WHERE {host}) ON name = io."partition"
GROUP BY 1, 2, 3 ORDER BY off_at_start DESC, off_in_size DESC, 1, 3 LIMIT 5
