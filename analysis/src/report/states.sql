-- The states that can hold a task up, and each other change but those of a percentage.
SELECT host, CAST(ts AS BIGINT) / 1000 AS since_ms,
       CASE WHEN {unusual} THEN CAST(ts AS BIGINT) / 1000 + coalesce(dur_ns, open_ns) / 1000000 END AS until_ms,
       device || coalesce(' (' || mount_point || ')', '') AS place,
       concat(name, ' = ', value, ', by ' || {process}) AS text, count(*) OVER (PARTITION BY host) AS total
FROM (SELECT *, lag(value) OVER (PARTITION BY host, device, name, mount_point ORDER BY ts) AS earlier
      FROM {device_state} WHERE {hosts})
WHERE ({unusual} OR earlier <> value AND NOT ends_with(name, '_pct')) AND {stacks}
ORDER BY until_ms IS NULL, since_ms, place, text
LIMIT {limit}
