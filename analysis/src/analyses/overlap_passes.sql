-- Each pass, with the time for which stalls and slow I/Os overlapped it.
WITH met AS (
  SELECT left_pass AS pass,
         count(*) FILTER (WHERE right_what LIKE '% stall') AS stalls,
         sum(dur_ns) FILTER (WHERE right_what LIKE '% stall') AS stalled_ns,
         count(*) FILTER (WHERE right_what LIKE 'slow %') AS slow_ios,
         sum(dur_ns) FILTER (WHERE right_what LIKE 'slow %') AS slow_ns
  FROM overlaps('felt', 'delays', 'device')
  GROUP BY 1
)
SELECT host, ts, device, reason, cgroup, bytes, dur_ns,
       coalesce(stalls, 0) AS stalls, coalesce(stalled_ns, 0) AS stalled_ns,
       coalesce(slow_ios, 0) AS slow_ios, coalesce(slow_ns, 0) AS slow_ns
FROM passes LEFT JOIN met USING (pass)
ORDER BY ts_ns, host, device
