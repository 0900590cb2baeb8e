#!/usr/bin/env bash
# A disk answers reads, but a write to it never comes back.
source ./stage.sh

new_disk 2000
new_delayed_device data nullb0 0 600000 0
start_recorder stuck_io --device data
as logger dd if=/dev/zero of="/dev/$device" bs=4k count=1 seek=100 oflag=direct status=none &
start_job database "/dev/$device" 5 --thinktime=8ms
await_jobs
stop_recorder
trap - EXIT
