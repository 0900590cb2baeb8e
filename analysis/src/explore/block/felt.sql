-- What the task felt is the latency, and the time for which io.max held the I/O before that.
WITH held AS (
  SELECT io_id, sum(dur_ns) AS held_ns FROM throttle WHERE kind = 'io_max' GROUP BY io_id
), felt AS (
  SELECT *, {latency} + coalesce(held_ns, 0) AS felt_ns,
         {owner} AS owner
  FROM io LEFT JOIN held USING (io_id)
  WHERE {filter}
)
