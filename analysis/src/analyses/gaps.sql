-- The times between a host's segments that none covers.
WITH neighbours AS (
  SELECT host, run, sequence, ts, ts_ns + wall_drift_ns AS start_ns,
         lag(ts_ns + dur_ns + wall_drift_ns) OVER in_order AS end_before_ns,
         lag(run) OVER in_order AS run_before, lag(sequence) OVER in_order AS sequence_before,
         lag(is_last) OVER in_order AS had_stopped
  FROM segments
  WINDOW in_order AS (PARTITION BY host ORDER BY ts_ns)
)
SELECT host, cast_to_type(end_before_ns / 1000, ts) AS since, start_ns - end_before_ns AS length_ns,
       CASE WHEN run = run_before THEN 'segments are missing'
            WHEN had_stopped THEN 'the recorder had been stopped'
            ELSE 'the recorder was killed, or its last segments are missing' END AS cause
FROM neighbours
WHERE start_ns > end_before_ns AND (run <> run_before OR sequence > sequence_before + 1)
ORDER BY host, start_ns
