#!/usr/bin/env bash
# An import dirties pages faster than the disk takes them, and a logger stalls with it.
source ./stage.sh

new_disk 1000 mbps=2
echo 32 >/sys/block/nullb0/queue/max_sectors_kb
mount_ext4 nullb0
echo $((2 << 20)) >/proc/sys/vm/dirty_bytes
take_advice
start_recorder dirty_throttle --device nullb0
start_job logger /srv/log 7 --direct=0 --rw=write --size=4M --thinktime=20ms --fallocate=none
await test -s /srv/log
learn_normal
as import dd if=/dev/zero of=/srv/archive bs=1M count=10 status=none
await_jobs
stop_recorder
