WITH {sleeps}
SELECT comm, stack, sum(inside_ns) AS blocked_ns
FROM clipped
GROUP BY comm, stack
ORDER BY comm, stack
