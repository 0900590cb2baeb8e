CREATE OR REPLACE TABLE pairs AS
SELECT * FROM (
  SELECT *, 100.0 * wait_ns / sum(wait_ns) OVER (PARTITION BY host, device, victim) AS share_pct
  FROM party_waits
)
WHERE kind = 'neighbour'
ORDER BY blocked_ns DESC, wait_ns DESC, host, device, victim, aggressor
LIMIT {limit};

-- What those parties queued in each window.
CREATE OR REPLACE TABLE activity AS
SELECT host, device, party, slot, count(*) AS ios, sum(bytes) AS bytes, sum(latency_ns) AS total_ns,
       count(*) FILTER (WHERE is_victim) AS own_ios, sum(latency_ns) FILTER (WHERE is_victim) AS own_ns
FROM (
  SELECT host, device, bytes, latency_ns, coalesce({party}, 'unknown') AS party, ts_ns / {window} AS slot,
         coalesce({who}, false) AS is_victim
  FROM (SELECT host, device, ts_ns, bytes, {latency} AS latency_ns, cgroup,
               {pid} AS pid,
               {comm} AS comm
        FROM io WHERE {latency} IS NOT NULL AND {stacks})
)
WHERE party IN (SELECT victim FROM pairs UNION SELECT aggressor FROM pairs)
GROUP BY 1, 2, 3, 4;

-- The victim's mean latency in the windows in which the neighbour had I/O, and in the others.
-- A culprit is one whom `ioquery diagnose` blames. An equal caused half of that latency, a millisecond of
-- each I/O's and 300 ms of blocking, and left the victim clearly better off when it was absent, but asked no
-- more of the disk.
WITH blamed AS (
  SELECT DISTINCT p.host, p.device, p.victim, p.aggressor
  FROM pairs p JOIN (VALUES {blamed}) b (host, device, victim, culprit)
    ON b.host = p.host AND b.device = p.device AND b.victim = p.victim AND b.culprit IN (p.aggressor, {name})
), compared AS (
  SELECT p.host, p.device, p.victim, p.aggressor, p.wait_ns, p.blocked_ns, p.share_pct,
         sum(v.own_ios) FILTER (WHERE a.ios > 0) AS with_ios,
         sum(v.own_ns) FILTER (WHERE a.ios > 0) AS with_total_ns,
         sum(v.own_ns) FILTER (WHERE a.ios IS NULL)
           / nullif(sum(v.own_ios) FILTER (WHERE a.ios IS NULL), 0) AS without_ns,
         sum(a.ios) >= {heavier} * sum(v.ios) FILTER (WHERE a.ios > 0)
           OR sum(a.bytes) >= {heavier} * sum(v.bytes) FILTER (WHERE a.ios > 0) AS is_heavier
  FROM pairs p
  LEFT JOIN activity v ON v.host = p.host AND v.device = p.device AND v.party = p.victim
  LEFT JOIN activity a ON a.host = p.host AND a.device = p.device AND a.party = p.aggressor AND a.slot = v.slot
  GROUP BY 1, 2, 3, 4, 5, 6, 7
), judged AS (
  SELECT c.*, b.victim IS NOT NULL AS is_blamed, with_total_ns / nullif(with_ios, 0) AS with_ns,
         blocked_ns >= {least_lost} AND {latency_over_wait} * wait_ns >= with_total_ns AND wait_ns >= {least_delay} * with_ios AS is_costly
  FROM compared c
  LEFT JOIN blamed b ON b.host = c.host AND b.device = c.device AND b.victim = c.victim AND b.aggressor = c.aggressor
)
SELECT host, device, victim, aggressor, wait_ns, round(share_pct, 1) AS share_pct, blocked_ns,
       with_ns, without_ns,
       CASE WHEN is_blamed THEN 'culprit'
            WHEN is_costly IS NOT TRUE OR with_ns < {slower_than_alone} * without_ns OR is_heavier THEN 'bystander'
            ELSE 'equal' END AS verdict
FROM judged
ORDER BY blocked_ns DESC, wait_ns DESC, host, device, victim, aggressor
