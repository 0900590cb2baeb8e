-- Whom did the kernel hold back, and how? Waits that overlap each count in full.
SELECT cgroup, kind, count(*) AS waits, sum(dur_ns) AS total_ns, max(dur_ns) AS max_ns
FROM throttle
GROUP BY ALL
ORDER BY total_ns DESC NULLS LAST
