    -- One that had not ended with its segment is counted by the thinned past, where it did.
    SELECT {keys}, ts, 1 AS ios, CAST(exact_ns IS NOT NULL AS BIGINT) AS measured,
           CASE WHEN op = 'read' THEN bytes ELSE 0 END AS read_bytes,
           CASE WHEN op IN ('write', 'zone_append') THEN bytes ELSE 0 END AS write_bytes, bytes,
           exact_ns AS total_ns, exact_ns AS max_ns, q2g_ns AS request_wait_ns, q2d_ns AS queue_ns,
           CAST(coalesce({is_failure}, false) AS BIGINT) AS errors, CAST(state = 'in_flight' AS BIGINT) AS in_flight,
           CAST(state = 'partial' AND exact_ns IS NULL AS BIGINT) AS partial, exact_ns,
           CASE WHEN exact_ns <= 4 THEN 0 WHEN exact_ns <= low + low / 2 THEN low ELSE low + low / 2 END AS gt_ns,
           CASE WHEN exact_ns <= 4 THEN 4 WHEN exact_ns <= low + low / 2 THEN low + low / 2 ELSE 2 * low END AS le_ns,
           CAST(exact_ns IS NOT NULL AS BIGINT) AS in_bucket, 1024 * CAST(exact_ns IS NOT NULL AS BIGINT) AS weight, false AS is_thinned
    FROM (SELECT *, {stage} AS exact_ns, CAST(power(2.0, floor(log2(CAST(greatest({stage} - 1, 1) AS DOUBLE)))) AS BIGINT) AS low
          FROM io WHERE CASE WHEN {stage} IS NULL THEN {is_after_thinned} ELSE NOT {ended_in_thinned} END AND {filter})
