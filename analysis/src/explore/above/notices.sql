-- The states that can hold a task up, and then the log. Of a flood, each second's first lines come first.
SELECT host, ts, dur_ns, source, place, text, CAST(ts AS BIGINT) AS since_us
FROM (SELECT host, ts, coalesce(dur_ns, open_ns) AS dur_ns, 'state' AS source, device || coalesce(' (' || mount_point || ')', '') AS place,
             concat(name, ' = ', value, ', by ' || {process}) AS text, 0 AS turn
      FROM {device_state}
      WHERE {unusual}
        AND ts < {until} AND CAST(ts AS BIGINT) * 1000 + coalesce(dur_ns, open_ns) >= {since_ns} AND {filter}
      UNION ALL
      SELECT host, ts, NULL, 'log', device, message, row_number() OVER (PARTITION BY host, ts_ns / 1000000000 ORDER BY ts_ns, message)
      FROM {kernel_log} WHERE {begun} AND {filter})
ORDER BY turn, ts, text
LIMIT 300
