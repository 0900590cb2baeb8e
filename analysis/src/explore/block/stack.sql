SELECT host, device, count(*) AS ios, sum(bytes) AS bytes, avg({latency}) AS mean_ns, avg(felt_ns - {latency}) AS held_ns,
       avg(q2d_ns) AS queue_ns, avg(device_ns) AS below_lowest_driver_ns
FROM felt
GROUP BY 1, 2
ORDER BY sum(felt_ns) DESC NULLS LAST, 1, 2
