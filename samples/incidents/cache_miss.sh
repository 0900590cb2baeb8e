#!/usr/bin/env bash
# A database reads a table from the page cache, until the cache is dropped.
source ./stage.sh

new_disk 6000
mount_ext4 nullb0
new_file /srv/table 32
cat /srv/table >/dev/null
start_recorder cache_miss --device nullb0
start_job database /srv/table 7 --direct=0 --invalidate=0 --thinktime=2ms
await_begun database /srv/table
sleep 3.5
echo 1 >/proc/sys/vm/drop_caches
await_jobs
stop_recorder
