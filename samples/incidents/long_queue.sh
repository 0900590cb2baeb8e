#!/usr/bin/env bash
# Control: the flusher's 4 MiB writes queue for seconds, across segments, on a disk that never pauses.
source ./stage.sh

new_disk 1000 mbps=6
echo 64 >/sys/block/nullb0/queue/max_sectors_kb
echo mq-deadline >/sys/block/nullb0/queue/scheduler
echo 512 >/sys/block/nullb0/queue/nr_requests
echo 0 >/sys/block/nullb0/queue/wbt_lat_usec
mount_ext4 nullb0
echo 100 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
start_recorder long_queue --device nullb0 --rotate 3s
as import dd if=/dev/zero of=/srv/archive bs=1M count=40 status=none
await_written nullb0 40
stop_recorder
