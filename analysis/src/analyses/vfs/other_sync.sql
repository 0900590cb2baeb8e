-- No row unless it is the commoner of the two.
SELECT op, count
FROM (SELECT op, sum(count) AS count FROM vfs_histogram WHERE op IN ('fsync', 'fdatasync') AND {filter}
      GROUP BY op ORDER BY 2 DESC, op LIMIT 1)
WHERE op = {op}
