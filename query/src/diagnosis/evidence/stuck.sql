SELECT ts, op, sector, bytes, state, q2d_ns, q2c_ns, comm, file
FROM io
WHERE {disk} AND (state = 'in_flight' OR q2c_ns >= {stuck}) AND {during}
ORDER BY ts_ns LIMIT 5
