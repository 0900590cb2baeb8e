-- Spans by the bins in which they begin and end, with their time in those two and in each between.
WITH spans AS (
{spans}
), placed AS (
  SELECT {keys}, weight, greatest(begin_ns - {start}, 0) AS start_ns, begin_ns - {start} + length_ns AS end_ns
  FROM spans WHERE weight > 0
)
SELECT {keys}, start_ns / {bin_ns} AS first, end_ns / {bin_ns} AS last,
       sum(weight * (least(end_ns, (start_ns / {bin_ns} + 1) * {bin_ns}) - start_ns)) AS first_ns,
       sum(weight * {bin_ns}) AS between_ns, sum(weight * (end_ns % {bin_ns})) AS last_ns,
       sum(weight * (end_ns - start_ns)) AS total_ns
FROM placed WHERE end_ns > start_ns
GROUP BY {keys}, start_ns / {bin_ns}, end_ns / {bin_ns}
