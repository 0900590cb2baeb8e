-- Where the time of completed I/Os went, for each device.
-- Q2Q is the time since the device's previous I/O, whoever sent that.
-- A share is the stage's total over Q2C's total. `host` and `device` split the I/Os that could be
-- followed down to a driver, through any stacked devices, and are shares of those I/Os' Q2C.
-- Where no I/O has a Q2C, as when only dispatches and completions were traced, D2C stands alone.
WITH measured AS (
  SELECT host, device, state, q2c_ns, q2c_ns - device_ns AS host_ns,
         CASE WHEN q2c_ns IS NULL THEN d2c_ns END AS lone_d2c_ns,
         {completed}
  FROM io
  WHERE {filter}
), totals AS (
  SELECT host, device,
         [{min}] AS min_ns,
         [{sum}] AS sum_ns,
         [{p99}] AS p99_ns,
         [{max}] AS max_ns,
         [{count}] AS n,
         CAST(sum(q2c_ns) AS DOUBLE) AS all_ns,
         CAST(sum(host_ns) + sum(device_ns) AS DOUBLE) AS followed_ns,
         100.0 * sum(device_ns) / nullif(sum(host_ns) + sum(device_ns), 0) AS device_pct,
         100.0 * (sum(host_ns) + sum(device_ns)) / nullif(sum(q2c_ns), 0) AS followed_pct,
         count(*) FILTER (WHERE state = 'in_flight') AS in_flight,
         count(*) FILTER (WHERE state = 'partial') AS partial
  FROM measured
  GROUP BY host, device
), stages AS (
  SELECT host, device, all_ns, followed_ns, device_pct, followed_pct, in_flight, partial,
         unnest([{positions}]) AS position,
         unnest([{stages}]) AS stage,
         unnest(min_ns) AS min_ns, unnest(sum_ns) AS sum_ns, unnest(p99_ns) AS p99_ns,
         unnest(max_ns) AS max_ns, unnest(n) AS n
  FROM totals
)
SELECT host, device, stage, min_ns,
       CAST(round(CAST(sum_ns AS DOUBLE) / nullif(n, 0)) AS BIGINT) AS mean_ns,
       CAST(round(p99_ns) AS BIGINT) AS p99_ns,
       max_ns, n,
       round(100.0 * sum_ns / nullif(CASE WHEN stage IN ('host', 'device') THEN followed_ns
                                          WHEN stage <> 'Q2Q' THEN all_ns END, 0), 2) AS share_pct,
       in_flight, partial,
       CASE WHEN all_ns IS NULL
            THEN 'No I/O here was seen from start to end'
            WHEN device_pct IS NULL
            THEN 'No I/O here could be followed to a driver that takes requests, so host and device time cannot be told apart'
            WHEN device_pct >= 60
            THEN 'Most of the time (' || CAST(round(device_pct) AS BIGINT) || '%) was spent below the driver, in the device or on the way to it'
            WHEN device_pct <= 40
            THEN 'Most of the time (' || CAST(round(100 - device_pct) AS BIGINT) || '%) was spent in the host, above the driver'
            ELSE 'The time was divided between the host (' || CAST(100 - round(device_pct) AS BIGINT)
                 || '%) and below the driver (' || CAST(round(device_pct) AS BIGINT) || '%)'
       END
       || CASE WHEN device_pct IS NOT NULL AND followed_pct < 95
               THEN ', going by the ' || CAST(ceil(followed_pct) AS BIGINT) || '% of it that could be followed to a driver.'
               ELSE '.' END AS verdict
FROM stages
ORDER BY host, device, position
