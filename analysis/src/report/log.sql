-- Where there are too many, each second's first lines are kept.
SELECT host, CAST(ts AS BIGINT) / 1000 AS since_ms, device AS place, message AS text, count(*) OVER (PARTITION BY host) AS total,
       row_number() OVER (PARTITION BY host, ts_ns / 1000000000 ORDER BY ts_ns, message) AS turn
FROM {kernel_log}
WHERE {hosts} AND (device IS NULL OR {stacks})
ORDER BY turn, since_ms, text
LIMIT {limit}
