SELECT host, device, {bin} AS bin, count(*) AS ios, sum(bytes) AS bytes,
       percentile(q2c_ns, [0.5, 0.99]) AS percentiles, max(q2c_ns) AS max_ns,
       sum(q2g_ns) / count(*) AS request_ns, sum(q2d_ns - coalesce(q2g_ns, 0)) / count(*) AS queue_ns,
       sum(least(coalesce(device_ns, d2c_ns), q2c_ns - coalesce(q2d_ns, 0)))
         FILTER (WHERE coalesce(device_ns, d2c_ns) IS NOT NULL) / count(*) AS device_ns,
       sum(q2c_ns) / count(*) AS mean_ns
FROM io
WHERE q2c_ns IS NOT NULL AND {shown} AND {filter}
GROUP BY 1, 2, 3
ORDER BY 1, 2, 3
