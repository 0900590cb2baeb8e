-- Which files are slow to sync, and is it the journal? Calls faster than --vfs-min are not in vfs.
SELECT comm, file, count(*) AS syncs, percentile(dur_ns, 0.5) AS median_ns,
       round(100.0 * sum(journal_ns) / sum(dur_ns), 1) AS journal_pct
FROM vfs
WHERE op IN ('fsync', 'fdatasync') AND dur_ns IS NOT NULL
GROUP BY ALL
ORDER BY sum(dur_ns) DESC
