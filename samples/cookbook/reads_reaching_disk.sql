-- How many reads did each cgroup ask for, and how many I/Os did the page cache send to a disk?
-- Readahead counts among those, so their ratio is a miss rate only for small random reads.
SELECT cgroup, sum(calls) AS calls, sum(disk_reads) AS disk_reads
FROM (
  SELECT cgroup, count AS calls, 0 AS disk_reads FROM vfs_histogram WHERE op = 'read'
  UNION ALL
  SELECT cgroup, 0, 1 FROM io WHERE is_top_layer AND op = 'read' AND content = 'cached'
)
GROUP BY cgroup
ORDER BY disk_reads DESC
