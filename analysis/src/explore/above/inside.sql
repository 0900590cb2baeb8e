-- A span has a start and a length, and stands for total_ns of time.
WITH spans AS (
{spans}
), inside AS (
  SELECT *, 1e0 * total_ns / length_ns AS weight,
         greatest(start_ns, {since}) AS from_ns, least(start_ns + length_ns, {until}) AS to_ns
  FROM spans WHERE length_ns > 0 AND total_ns > 0 AND start_ns < {until} AND start_ns + length_ns > {since}
)
