-- What had been outstanding for over a second when its run's recording ended?
WITH runs AS (
  SELECT host, max(ts_ns + dur_ns) AS end_ns FROM segments GROUP BY host, run
)
SELECT io.host, ts, device, op, sector, comm, min(end_ns) - ts_ns AS age_ns
FROM io JOIN runs ON io.host = runs.host AND ts_ns <= end_ns
WHERE state = 'in_flight'
GROUP BY io.host, ts, ts_ns, device, op, sector, comm, io_id
HAVING min(end_ns) - ts_ns > 1e9
ORDER BY age_ns DESC
