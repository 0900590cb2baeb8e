SELECT source, aggressor, aggressor_comm, is_writeback, sum(wait_ns) AS wait_ns,
       round(100.0 * sum(wait_ns) / sum(sum(wait_ns)) OVER (), 1) AS share_pct
FROM blame
WHERE {scope} AND {blame_victim} AND {windows}
GROUP BY 1, 2, 3, 4 ORDER BY wait_ns DESC, 1, 2, 3, 4 LIMIT 5
