SELECT device, mapper_name, vendor, model, firmware, serial, scheduler, nr_requests, rotational, write_cache
FROM {thinned}devices
WHERE {scope}
