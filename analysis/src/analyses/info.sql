-- One row for each recorder run.
WITH runs AS (
  SELECT host, run, min(ts) AS since, sum(dur_ns) AS recorded_ns,
         cast_to_type(max(ts_ns + dur_ns + wall_drift_ns) / 1000, min(ts)) AS until,
         count(*) AS segments, min(sequence) AS first_sequence, bool_or(is_last) AS stopped,
         sum(block_rows) AS block_rows, sum(lost_events) AS lost_events, sum(bytes) AS bytes,
         max(kernel) AS kernel, max(cpus) AS cpus, max(recorder) AS recorder,
         max(format_version) AS format_version, max(detail) AS detail,
         max(device_filter) AS device_filter, max(cgroup_filter) AS cgroup_filter,
         max(missing_probes) AS missing_probes, max(recorded) AS subjects,
         max(not_recorded) AS not_recorded, max(vfs_min_ns) AS vfs_min_ns,
         max(upload_dropped) AS upload_dropped, max(imported_from) AS imported_from, max(lacks) AS lacks
  FROM segments
  GROUP BY host, run
)
SELECT host, run, since, until, recorded_ns, segments, first_sequence, stopped, block_rows,
       lost_events, bytes, kernel, cpus, recorder, format_version, detail, device_filter,
       cgroup_filter, missing_probes, subjects, not_recorded, vfs_min_ns, upload_dropped,
       nullif(greatest(CAST(since AS BIGINT) - CAST(coalesce(lag(until) OVER (PARTITION BY host ORDER BY since), since) AS BIGINT), 0), 0) * 1000 AS gap_before_ns,
       imported_from, lacks
FROM runs
ORDER BY host, since
