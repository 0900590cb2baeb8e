-- Calls of over {cut_ns} ns are taken from their rows, in the interval in which they began. Shorter
-- ones are taken from the histogram, and spread evenly over the second or so in which they ended.
WITH kept AS (
  SELECT *, (CAST(ts AS BIGINT) - {origin_us}) / {step_us} AS slot, {is_counted} AS is_counted
  FROM {rows}
  WHERE {row_filter}
), periods AS (
  SELECT *, CAST(ts AS BIGINT) - {origin_us} AS start_us, greatest(dur_ns / 1000, 1) AS length_us
  FROM vfs_histogram
  WHERE le_ns <= {cut_ns} AND {count_filter}
), pieces AS (
  SELECT *, greatest(start_us, slot * {step_us}{since}) - start_us AS from_us,
         least(start_us + length_us, (slot + 1) * {step_us}{until}) - start_us AS to_us
  FROM (SELECT *, unnest(generate_series(start_us / {step_us}, (start_us + length_us) / {step_us})) AS slot FROM periods)
), short_calls AS (
  SELECT *
  FROM (SELECT *, (gt_ns + le_ns) / 2 AS ns,
               CAST(round(1e0 * count * to_us / length_us) - round(1e0 * count * from_us / length_us) AS BIGINT) AS n
        FROM pieces)
  WHERE n > 0
)
