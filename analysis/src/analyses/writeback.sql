-- Each pass of a flusher. Its time is that of submitting the pages, not of writing them.
SELECT {columns}
FROM writeback
WHERE {filter}
ORDER BY ts_ns, host, device
