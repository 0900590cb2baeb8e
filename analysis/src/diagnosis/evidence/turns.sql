-- Each of the other processes is taken to wait for a share of a sync or a slow write: its length over that process's usual gap between syncs.
WITH calls AS (
  SELECT op, file, pid, ts_ns, dur_ns FROM vfs
  WHERE {stack} AND {task} AND op IN ('fsync', 'fdatasync', 'write') AND file IS NOT NULL AND dur_ns IS NOT NULL AND {windows}
), syncs AS (
  SELECT op, file, pid, dur_ns, ts_ns < max(ts_ns + dur_ns) OVER (PARTITION BY file ORDER BY ts_ns ROWS BETWEEN 16 PRECEDING AND 1 PRECEDING) AS is_beside,
         min(pid) OVER (PARTITION BY file) <> max(pid) OVER (PARTITION BY file) AS is_shared
  FROM calls WHERE op <> 'write'
), turns AS (
  SELECT op, count(DISTINCT pid) AS processes, count(*) AS calls FROM syncs WHERE is_shared GROUP BY op
  HAVING count(*) >= {least_syncs} AND count(*) FILTER (WHERE is_beside) * {one_in} < count(*)
), held AS (
  SELECT logs.op, dur_ns FROM calls JOIN (SELECT DISTINCT op, file FROM syncs WHERE is_shared) logs ON logs.file = calls.file
  WHERE calls.op IN (logs.op, 'write')
), pace AS (
  SELECT op, (max(ts_ns + dur_ns) - min(ts_ns)) / sum(count) AS gap_ns FROM vfs_histogram
  WHERE {stack} AND {victim_cgroup} AND {around} AND NOT ({windows}) GROUP BY op
)
SELECT turns.op, processes, calls, sum(dur_ns) AS total_ns, gap_ns * processes AS usual_gap_ns,
       CAST(sum((processes - 1.0) * dur_ns * least(1.0, dur_ns / greatest(1.0, gap_ns * processes))) AS BIGINT) AS others_waited_ns
FROM held JOIN turns ON turns.op = held.op JOIN pace ON pace.op = held.op
GROUP BY 1, 2, 3, 5 ORDER BY total_ns DESC LIMIT 1
