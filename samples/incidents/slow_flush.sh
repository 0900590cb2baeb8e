#!/usr/bin/env bash
# A database commits with fsync. Writes take a millisecond, and each cache flush comes to take 60.
source ./stage.sh

new_disk 1000 cache_size=64
new_delayed_device data nullb0 0 0 0
mount_ext4 "$device"
start_recorder slow_flush --device data
good_time database /srv/log "${commits[@]}"
set_delays data nullb0 0 0 60
start_job database /srv/log 4 --direct=0 --rw=write --size=4M --fsync=1 --fallocate=none
await_jobs
stop_recorder
