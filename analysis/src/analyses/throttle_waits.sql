-- Each wait that was long enough, or whose length is unknown. `timing` is NULL for a measured one.
SELECT host, ts, kind, device, pid, comm, cgroup, dur_ns, open_ns,
       CASE WHEN is_measured THEN NULL WHEN dur_ns IS NOT NULL THEN 'planned'
            WHEN open_ns IS NOT NULL THEN 'still held' ELSE 'unmeasured' END AS timing,
       dirty_bytes, background_bytes, limit_bytes, file
FROM throttle
WHERE coalesce(dur_ns, open_ns, {min}) >= {min} AND {filter}
ORDER BY ts_ns, host, tid
