-- What the task felt is the latency, and the time for which io.max held the I/O before that.
WITH felt AS (
  SELECT *, {felt} AS felt_ns, {owner} AS owner
  FROM {io}
  WHERE {filter}
)
