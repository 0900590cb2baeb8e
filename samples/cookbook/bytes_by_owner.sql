-- Whose data was written, and to which file? Flushers submit it, so comm would not say.
SELECT cgroup, owner_comm, file, sum(bytes) AS bytes
FROM io
WHERE is_top_layer AND op = 'write' AND content IN ('cached', 'direct')
GROUP BY ALL
ORDER BY bytes DESC
