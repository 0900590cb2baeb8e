-- On each disk the ten who waited longest for neighbours, each with its six largest shares.
SELECT host, device, victim, aggressor, kind, wait_ns, blocked_ns
FROM (SELECT *, dense_rank() OVER (PARTITION BY host, device ORDER BY harm_ns DESC, victim_ns DESC, victim) AS victim_rank,
                row_number() OVER (PARTITION BY host, device, victim ORDER BY wait_ns DESC, kind, aggressor) AS share_rank
      FROM (SELECT *, sum(CASE kind WHEN 'neighbour' THEN blocked_ns ELSE 0 END) OVER (PARTITION BY host, device, victim) AS harm_ns,
                      sum(wait_ns) OVER (PARTITION BY host, device, victim) AS victim_ns
            FROM party_waits))
WHERE victim_rank <= 10 AND share_rank <= 6
ORDER BY harm_ns DESC, 1, 2, 3, 5, 4
LIMIT 1000
