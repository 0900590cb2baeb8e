SELECT kind, site, op, file, nullif(root_kind, kind) AS root_kind, nullif(root_site, site) AS root_site,
       min(waker_comm) AS waker_comm, sum(blocked_ns) AS blocked_ns, max(coalesce(dur_ns, open_ns)) AS longest_ns,
       nullif(count(open_ns), 0) AS still_asleep
FROM (SELECT * FROM {thinned}waits UNION ALL SELECT * FROM {thinned}short_waits)
WHERE {host} AND {task} AND {sleeps} AND {during}
GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY blocked_ns DESC, 1, 2, 3, 4, 5, 6 LIMIT 5
