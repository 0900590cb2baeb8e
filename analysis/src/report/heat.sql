SELECT host, device, {bin} AS bin,
       CAST(floor(log2(CAST(greatest({latency}, 1) AS DOUBLE))) AS BIGINT) AS bucket, count(*) AS ios
FROM io
WHERE {latency} IS NOT NULL AND {shown} AND {filter}
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
