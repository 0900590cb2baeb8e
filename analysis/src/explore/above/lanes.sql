SELECT to_timestamp_micros(bin_ns / 1000) AS bin, host, {keys},
       sum(weight * (least(to_ns, bin_ns + {bin_ns}) - greatest(from_ns, bin_ns))) / {bin_ns} AS under_way
FROM (SELECT *, unnest(generate_series(from_ns - from_ns % {bin_ns}, to_ns - 1, {bin_ns})) AS bin_ns FROM inside{only})
GROUP BY bin_ns, host, {keys}
ORDER BY bin, host, {keys}
