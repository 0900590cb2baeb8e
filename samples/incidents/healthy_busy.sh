#!/usr/bin/env bash
# Control: three services work a disk that takes 8 ms and has room for them all.
source ./stage.sh

new_disk 8000 cache_size=64
mount_ext4 nullb0
new_file /srv/table 16
start_recorder healthy_busy --device nullb0
start_job database /srv/table 7
start_job logger /srv/log 7 --direct=0 --rw=write --size=4M --fsync=1 --fallocate=none
start_job backup /srv/table 3 "${deep[@]}" --iodepth=16 --startdelay=2
await_jobs
stop_recorder
