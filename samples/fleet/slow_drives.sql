-- Drives against others of their model. A slowdown of 2 is twice the usual time in the driver.
-- Only like work is compared: the same operation, at a size and a depth within a factor of two, which
-- at least three drives did 30 times each. A drive with no such work, or no model, has no row.
WITH drives AS (
  -- A name that stood for two drives on one day cannot be told apart, and is left out.
  SELECT host, date, device, max(vendor) AS vendor, max(model) AS model, max(serial) AS serial,
         max(firmware) AS firmware
  FROM devices
  WHERE parent IS NULL
  GROUP BY host, date, device
  HAVING count(DISTINCT struct(vendor, model, serial, firmware)) = 1 AND max(model) IS NOT NULL
), work AS (
  SELECT vendor, model, firmware, serial, host, device, op,
         floor(log2(bytes)) AS size_class, floor(log2(depth)) AS depth_class, count(*) AS requests,
         -- percentile keeps each distinct value. Steps of 0.1% bound its memory, and its error to 0.05%.
         percentile(exp(rint(1000 * ln(d2c_ns + 1)) / 1000), 0.5) AS median_ns
  FROM requests JOIN drives USING (host, date, device)
  WHERE op IN ('read', 'write') AND error = 0 AND d2c_ns IS NOT NULL AND depth IS NOT NULL
  GROUP BY ALL
  HAVING count(*) >= 30
), compared AS (
  SELECT *, count(*) OVER alike AS drives, percentile(median_ns, 0.5) OVER alike AS usual_ns
  FROM work
  WINDOW alike AS (PARTITION BY vendor, model, op, size_class, depth_class)
)
SELECT vendor, model, firmware, serial, host, device, sum(requests) AS requests,
       bigint(sum(requests * median_ns) / sum(requests)) AS typical_ns,
       bigint(sum(requests * usual_ns) / sum(requests)) AS model_typical_ns,
       round(sum(requests * median_ns) / sum(requests * usual_ns), 2) AS slowdown
FROM compared
WHERE drives >= 3
GROUP BY ALL
ORDER BY slowdown DESC, host, device
