SELECT {bin} AS bin,
       CASE WHEN felt_ns <= low * 3 / 2 THEN low * 3 / 2 ELSE low * 2 END AS le_ns, count(*) AS ios
FROM (SELECT *, CAST(power(2.0, floor(log2(CAST(greatest(felt_ns - 1, 1) AS DOUBLE)))) AS BIGINT) AS low FROM felt)
WHERE felt_ns IS NOT NULL
GROUP BY 1, 2
ORDER BY 1, 2
