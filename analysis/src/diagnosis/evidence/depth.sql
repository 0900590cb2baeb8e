SELECT count(*) AS requests, round(avg(depth), 1) AS mean_depth, max(depth) AS max_depth,
       CAST(avg(d2c_ns) AS BIGINT) AS d2c_ns
FROM requests
WHERE {scope} AND {during}
