SELECT ts, owner, device, op, bytes, felt_ns, held_ns, q2d_ns, d2c_ns, state, file, io_id
FROM felt
WHERE {patch}
ORDER BY felt_ns DESC NULLS LAST, io_id
