SELECT sum(requests) AS requests, max(depth) AS max_depth, sum(driver_ns) / nullif(sum(requests), 0) AS d2c_ns
FROM thinned.io_totals
WHERE {scope} AND {during}
