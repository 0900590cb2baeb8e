SELECT host, device, {bin} AS bin, count(*) AS ios, sum(bytes) AS bytes,
       percentile({felt}, [0.5, 0.99]) AS percentiles, max({felt}) AS max_ns, sum({held}) / count(*) AS held_ns,
       sum(q2g_ns) / count(*) AS request_ns, sum(q2d_ns - coalesce(q2g_ns, 0)) / count(*) AS queue_ns,
       sum(least(coalesce(device_ns, d2c_ns), {latency} - coalesce(q2d_ns, 0)))
         FILTER (WHERE coalesce(device_ns, d2c_ns) IS NOT NULL) / count(*) AS device_ns,
       sum({felt}) / count(*) AS mean_ns
FROM {io}
WHERE {latency} IS NOT NULL AND {filter}
GROUP BY 1, 2, 3
ORDER BY 1, 2, 3
