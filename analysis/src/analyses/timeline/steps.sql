  -- A row for each I/O that has its events. A window of the thinned past gives each step that it covers a share of its
  -- sums and of each bucket, rounded so that the shares add up to the whole.
  SELECT * EXCLUDE (ts), greatest(CAST(ts AS BIGINT) * 1000 - {origin}, 0) / {step} AS step FROM (
{events})
  UNION ALL
  SELECT {names}, ios_to - ios_from AS ios, ios_to - ios_from AS measured,
         CAST(round(read_bytes * part_to) - round(read_bytes * part_from) AS BIGINT) AS read_bytes,
         CAST(round(write_bytes * part_to) - round(write_bytes * part_from) AS BIGINT) AS write_bytes,
         CAST(round(bytes * part_to) - round(bytes * part_from) AS BIGINT) AS bytes,
         CAST(round(total_ns * part_to) - round(total_ns * part_from) AS BIGINT) AS total_ns,
         CASE WHEN ios_to > ios_from THEN max_ns END AS max_ns,
         CAST(round(request_wait_ns * part_to) - round(request_wait_ns * part_from) AS BIGINT) AS request_wait_ns,
         CAST(round(queue_ns * part_to) - round(queue_ns * part_from) AS BIGINT) AS queue_ns,
         CAST(round(errors * part_to) - round(errors * part_from) AS BIGINT) AS errors,
         0 AS in_flight, 0 AS partial, NULL AS exact_ns, gt_ns, le_ns,
         CAST(round(in_bucket * time_to) - round(in_bucket * time_from) AS BIGINT) AS in_bucket,
         CAST(ceil(1024 * in_bucket * (time_to - time_from)) AS BIGINT) AS weight, true AS is_thinned, step
  FROM (SELECT *, 1e0 * ios_from / greatest(ios, 1) AS part_from, 1e0 * ios_to / greatest(ios, 1) AS part_to
        FROM (SELECT *, CAST(round(ios * time_from) AS BIGINT) AS ios_from, CAST(round(ios * time_to) AS BIGINT) AS ios_to
              FROM (SELECT *, greatest(1e0 * (step * {step} - into_ns) / length_ns, 0e0) AS time_from,
                              least(1e0 * ((step + 1) * {step} - into_ns) / length_ns, 1e0) AS time_to
                    FROM (SELECT *, unnest(generate_series(into_ns / {step}, (into_ns + length_ns - 1) / {step})) AS step
                          FROM (SELECT *, greatest(from_ns - {origin}, 0) AS into_ns, greatest(dur_ns - 1000, 1) AS length_ns FROM (
{windows}))))))
