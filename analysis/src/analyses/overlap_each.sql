-- Each stall and slow I/O, once for each pass that it overlapped.
SELECT o.host, right_ts AS ts, o.device, right_what AS what, right_dur_ns AS dur_ns, o.dur_ns AS overlap_ns,
       right_pid AS pid, right_comm AS comm, right_cgroup AS cgroup, right_io_id AS io_id,
       p.ts AS pass_ts, p.reason AS pass_reason, p.cgroup AS pass_cgroup
FROM passes p JOIN overlaps('felt', 'delays', 'device') o ON left_pass = pass
ORDER BY right_ts_ns, o.host, right_what, right_io_id, pass
