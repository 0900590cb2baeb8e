SELECT host, device, least(step, {last}) AS bin, {bucket} AS bucket, owner,
       sum(in_bucket) AS ios, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes
FROM (
{ios}) AS rows
WHERE is_thinned
GROUP BY 1, 2, 3, 4, 5 HAVING sum(in_bucket) + sum(bytes) > 0
ORDER BY 1, 2, 3, 4, 5
