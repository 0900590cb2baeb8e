SELECT comm, kind, is_kernel_thread, CAST(sum(weight * (to_ns - from_ns)) AS BIGINT) AS blocked_ns, stack
FROM inside
GROUP BY comm, kind, is_kernel_thread, stack
ORDER BY blocked_ns DESC, comm, stack
