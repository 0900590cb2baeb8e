-- Who asked for how much, and when? Sum only the top layer, or a volume's I/O counts twice.
SELECT date_trunc('second', ts) AS second, cgroup, count(*) AS ios, sum(bytes) AS bytes,
       percentile(q2c_ns, 0.99) AS p99_ns
FROM io
WHERE is_top_layer
GROUP BY ALL
ORDER BY second, cgroup
