SELECT cgroup AS aggressor, CASE WHEN min(name) = max(name) THEN min(name) END AS aggressor_comm, nullif(is_blamed, false) AS is_culprit,
       sum(count) AS ios, sum(bytes) AS bytes, round(100.0 * sum(driver_ns) / nullif(sum(sum(driver_ns)) OVER (), 0), 1) AS in_driver_pct
FROM (SELECT *, coalesce(owner_comm, comm) AS name, coalesce({blamed_io}, false) AS is_blamed
      FROM thinned.io_totals WHERE {scope} AND {windows})
GROUP BY cgroup, is_blamed, CASE WHEN NOT is_blamed THEN name END
ORDER BY is_blamed DESC, sum(driver_ns) DESC, 1, 2 LIMIT 5
