-- Here an I/O's whole latency counts towards the depth of the bin in which it was queued.
SELECT {bin} AS bin, owner, count(*) AS ios,
       sum(CASE WHEN op = 'read' THEN bytes ELSE 0 END) AS read_bytes,
       sum(CASE WHEN op IN ('write', 'zone_append') THEN bytes ELSE 0 END) AS write_bytes,
       sum({latency}) / {bin_ns}e0 AS depth
FROM felt
GROUP BY 1, 2
ORDER BY 1, 2
