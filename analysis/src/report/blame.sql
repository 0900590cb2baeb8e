SELECT host, device, victim, aggressor, kind, wait_ns
FROM (SELECT *, dense_rank() OVER (PARTITION BY host, device ORDER BY victim_ns DESC, victim) AS victim_rank,
                row_number() OVER (PARTITION BY host, device, victim ORDER BY wait_ns DESC, kind, aggressor) AS share_rank
      FROM (SELECT *, sum(wait_ns) OVER (PARTITION BY host, device, victim) AS victim_ns FROM party_waits WHERE {shown}))
WHERE victim_rank <= {victims} AND share_rank <= 6
ORDER BY 1, 2, 3, 5, 4
