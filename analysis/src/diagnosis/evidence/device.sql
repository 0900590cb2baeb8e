SELECT device, mapper_name, vendor, model, firmware, serial, scheduler, nr_requests, rotational, write_cache
FROM devices
WHERE {scope}
