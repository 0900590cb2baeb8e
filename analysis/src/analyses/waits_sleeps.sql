sleeps AS (
  SELECT *, false AS is_short FROM waits WHERE {filter}
  UNION ALL
  SELECT *, true AS is_short FROM short_waits WHERE {filter}
), timed AS (
  SELECT *, CAST(ts AS BIGINT) * 1000 AS start_ns, coalesce(dur_ns, open_ns) AS length_ns FROM sleeps
), clipped AS (
  -- A sleep that reaches out of the period counts with the share that is inside.
  SELECT *, CASE WHEN start_ns >= {since} AND start_ns + length_ns <= {until} THEN blocked_ns
                 ELSE CAST(round(CAST(blocked_ns AS DOUBLE) / greatest(length_ns, 1)
                   * greatest(least(start_ns + length_ns, {until}) - greatest(start_ns, {since}), 0)) AS BIGINT)
            END AS inside_ns
  FROM timed
)
