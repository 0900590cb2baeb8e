-- A pass lasts until the last write that it submitted has ended.
CREATE OR REPLACE VIEW flushed AS
SELECT host, device, pid, ts_ns, q2c_ns FROM io WHERE op = 'write' AND content = 'cached'
UNION ALL SELECT host, device, pid, ts_ns, coalesce(dur_ns, open_ns) FROM throttle WHERE kind = 'io_max';

CREATE OR REPLACE TABLE passes AS
WITH written AS (
  SELECT host, device, pid, left_ts_ns AS ts_ns, max(right_ts_ns + right_q2c_ns) AS end_ns
  FROM overlaps('writeback', 'flushed', 'device', 'pid')
  WHERE right_ts_ns >= left_ts_ns
  GROUP BY 1, 2, 3, 4
)
SELECT w.host, w.ts, w.ts_ns, w.device, w.reason, w.cgroup, w.bytes,
       greatest(coalesce(w.dur_ns, w.open_ns), end_ns - w.ts_ns) AS dur_ns,
       row_number() OVER (ORDER BY w.host, w.ts_ns, w.device, w.pid) AS pass
FROM (SELECT * FROM writeback WHERE {stacks}) w
LEFT JOIN written x ON x.host = w.host AND x.device = w.device AND x.pid = w.pid AND x.ts_ns = w.ts_ns
WHERE w.pages > 0 OR end_ns IS NOT NULL OR w.open_ns IS NOT NULL;

-- A pass is felt on every device that shares a disk with its own.
CREATE OR REPLACE TABLE felt AS
SELECT p.host, other AS device, ts_ns, dur_ns, pass
FROM passes p JOIN (VALUES {sharing}) AS sharing(name, own, other) ON name = p.host AND own = p.device;

-- Each device's time, cut where writeback begins and ends.
CREATE OR REPLACE TABLE periods AS
WITH edges AS (
  SELECT host, device, ts_ns, sum(step) AS step FROM (
    SELECT host, device, ts_ns, 1 AS step FROM felt
    UNION ALL SELECT host, device, ts_ns + dur_ns, -1 FROM felt
    UNION ALL SELECT host, device, 0, 0 FROM felt
  ) GROUP BY 1, 2, 3
)
SELECT host, device, ts_ns,
       lead(ts_ns, 1, 9000000000000000000) OVER (PARTITION BY host, device ORDER BY ts_ns) - ts_ns AS dur_ns,
       sum(step) OVER (PARTITION BY host, device ORDER BY ts_ns) > 0 AS is_inside
FROM edges;

-- The flushers' own writes are left out. An I/O belongs to the period in which it was queued.
CREATE OR REPLACE VIEW others AS
SELECT host, device, ts, ts_ns, 1 AS dur_ns, op, q2c_ns, pid, comm, cgroup, io_id
FROM io
WHERE q2c_ns IS NOT NULL AND is_top_layer AND {stacks} AND {who}
  AND (op = 'write' AND content = 'cached' AND starts_with(comm, 'kworker')) IS NOT TRUE;

CREATE OR REPLACE TABLE latencies AS
SELECT host, device, right_op AS op,
       CASE WHEN left_is_inside THEN 'inside' ELSE 'outside' END AS writeback, count(*) AS ios,
       CAST(round(avg(right_q2c_ns)) AS BIGINT) AS mean_ns,
       CAST(round(percentile(right_q2c_ns, 0.5)) AS BIGINT) AS p50_ns,
       CAST(round(percentile(right_q2c_ns, 0.99)) AS BIGINT) AS p99_ns,
       max(right_q2c_ns) AS max_ns
FROM overlaps('periods', 'others', 'device')
GROUP BY 1, 2, 3, 4;

CREATE OR REPLACE VIEW delays AS
SELECT o.host, o.device, ts, ts_ns, q2c_ns AS dur_ns, 'slow ' || o.op AS what, pid, comm, cgroup, io_id
FROM (SELECT host, device, op, p99_ns FROM latencies WHERE writeback = 'outside') l
RIGHT JOIN others o ON l.host = o.host AND l.device = o.device AND l.op = o.op
WHERE {is_slow}
UNION ALL
SELECT host, device, ts, ts_ns, coalesce(dur_ns, open_ns), kind || ' stall', pid, comm, cgroup, io_id
FROM throttle
WHERE {who} AND starts_with(comm, 'kworker') IS NOT TRUE;
