-- A write is misaligned if it covers part of a physical block, and a read if it touches more of them
-- than it needs. An I/O is sequential if it begins where its thread's last of that kind ended.
-- `offset_bytes` is how far into a physical block the partition starts.
WITH disks AS (
  SELECT host AS disk_host, device AS disk, max(physical_block_size) AS block,
         coalesce(max(alignment_offset_bytes), 0) AS shift, max(max_request_bytes) AS most_bytes,
         max(chunk_bytes) AS chunk, max(max_segments) AS most_segments
  FROM devices WHERE parent IS NULL GROUP BY 1, 2
), ios AS (
  SELECT host, device, "partition", op, sector, bytes, splits, q2m_ns,
         sector = lag(sector + bytes / 512) OVER (PARTITION BY host, device, op, coalesce(tid, pid) ORDER BY ts_ns, io_id) AS follows
  FROM io WHERE op IN ('read', 'write') AND bytes > 0 AND {filter}
), totals AS (
  SELECT host, device, coalesce("partition", '') AS part, op, count(*) AS ios, max(block) AS block,
         CAST(round(avg(bytes)) AS BIGINT) AS mean_bytes,
         avg(CAST(follows AS INT)) AS sequential,
         avg(CASE WHEN splits IS NOT NULL THEN CAST(q2m_ns IS NOT NULL AS INT) END) AS merged,
         sum(CAST({is_misaligned} AS INT)) AS misaligned,
         sum(CAST(splits > 0 AS INT)) AS split_ios
  FROM ios LEFT JOIN disks ON host = disk_host AND device = disk
  GROUP BY 1, 2, 3, 4
), cuts AS (
  SELECT host, device, coalesce("partition", '') AS part, op,
         CASE WHEN split_sector * 512 % nullif(chunk, 0) = 0 THEN 'boundary'
              WHEN (split_sector - sector) * 512 > most_bytes - block THEN 'size'
              WHEN (split_sector - sector) * 512 >= (most_segments - 2) * 4096 THEN 'segments'
              ELSE 'other' END AS cause
  FROM (SELECT * FROM events WHERE action = 'X' AND {filter})
  LEFT JOIN disks ON host = disk_host AND device = disk
), causes AS (
  SELECT host, device, part, op,
         count(*) FILTER (WHERE cause = 'size') AS by_size,
         count(*) FILTER (WHERE cause = 'boundary') AS by_boundary,
         count(*) FILTER (WHERE cause = 'segments') AS by_segments,
         count(*) FILTER (WHERE cause = 'other') AS by_other
  FROM cuts GROUP BY 1, 2, 3, 4
), partitions AS (
  SELECT DISTINCT host, parent AS device, device AS part, start_sector,
         (start_sector * 512 - shift + block) % block AS offset_bytes
  FROM devices JOIN disks ON host = disk_host AND parent = disk
)
SELECT host, device, nullif(part, '') AS "partition", start_sector, offset_bytes, block AS block_bytes,
       op, coalesce(ios, 0) AS ios, misaligned, round(100.0 * misaligned / ios, 1) AS misaligned_pct,
       mean_bytes, round(100 * sequential, 1) AS sequential_pct, round(100 * merged, 1) AS merged_pct,
       split_ios, coalesce(by_size, no_splits) AS splits_by_size, coalesce(by_boundary, no_splits) AS splits_by_boundary,
       coalesce(by_segments, no_splits) AS splits_by_segments, coalesce(by_other, no_splits) AS splits_by_other
FROM (
  SELECT coalesce(t.host, p.host) AS host, coalesce(t.device, p.device) AS device, coalesce(t.part, p.part) AS part,
         start_sector, offset_bytes, block, t.op, ios, misaligned, mean_bytes, sequential, merged, split_ios,
         by_size, by_boundary, by_segments, by_other, CASE WHEN ios IS NULL OR split_ios IS NOT NULL THEN 0 END AS no_splits
  FROM totals t
  LEFT JOIN causes c ON c.host = t.host AND c.device = t.device AND c.part = t.part AND c.op = t.op
  FULL JOIN partitions p ON p.host = t.host AND p.device = t.device AND p.part = t.part
)
WHERE ios > 0 OR (offset_bytes > 0 AND {stacks})
ORDER BY host, device, part, op
