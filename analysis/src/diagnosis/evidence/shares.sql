SELECT min(source) AS source, aggressor, CASE WHEN min(aggressor_comm) = max(aggressor_comm) THEN min(aggressor_comm) END AS aggressor_comm,
       bool_or(is_writeback) AS is_writeback, nullif(is_blamed, false) AS is_culprit, sum(wait_ns) AS wait_ns, sum(blocked_ns) AS blocked_ns,
       round(100.0 * sum(wait_ns) / sum(sum(wait_ns)) OVER (), 1) AS share_pct
FROM (SELECT *, coalesce({blame_culprit} AND (is_writeback OR source = 'neighbour' OR aggressor_comm <> victim_comm), false) AS is_blamed
      FROM blame WHERE {scope} AND {blame_victim} AND {windows})
GROUP BY aggressor, is_blamed, CASE WHEN NOT is_blamed THEN concat(source, is_writeback, aggressor_comm) END
ORDER BY is_blamed DESC, wait_ns DESC, 1, 2, 3, 4 LIMIT 5
