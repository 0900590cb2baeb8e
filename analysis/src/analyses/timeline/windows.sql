    SELECT {names}, from_ns, dur_ns, sum(count) AS ios, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes,
           sum(bytes) AS bytes, sum(total_ns) AS total_ns, max(max_ns) AS max_ns, nullif(sum(request_wait_ns), 0) AS request_wait_ns,
           nullif(sum(queue_ns), 0) AS queue_ns, sum(failed) AS errors,
           CAST(NULL AS BIGINT) AS gt_ns, CAST(NULL AS BIGINT) AS le_ns, 0 AS in_bucket
    FROM (SELECT {keys}, CAST(ts AS BIGINT) * 1000 AS from_ns, dur_ns, count, bytes, total_ns, max_ns, request_wait_ns, queue_ns, failed,
                 CASE WHEN op = 'read' THEN bytes ELSE 0 END AS read_bytes,
                 CASE WHEN op IN ('write', 'zone_append') THEN bytes ELSE 0 END AS write_bytes
          FROM thinned.io_totals WHERE count > 0 AND {is_thinned} AND {filter})
    GROUP BY {names}, from_ns, dur_ns
    UNION ALL
    SELECT {names}, from_ns, dur_ns, 0 AS ios, 0 AS read_bytes, 0 AS write_bytes, 0 AS bytes, 0 AS total_ns, NULL AS max_ns,
           NULL AS request_wait_ns, NULL AS queue_ns, 0 AS errors, gt_ns, le_ns, sum(count) AS in_bucket
    FROM (SELECT {keys}, CAST(ts AS BIGINT) * 1000 AS from_ns, dur_ns, gt_ns, le_ns, count
          FROM thinned.io_histogram WHERE count > 0 AND {is_thinned} AND {filter})
    GROUP BY {names}, from_ns, dur_ns, gt_ns, le_ns
