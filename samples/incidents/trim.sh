#!/usr/bin/env bash
# fstrim's discards queue for seconds, across segments, on a disk that serves one command at a time. A database reads between them.
source ./stage.sh

load scsi_debug dev_size_mb=256 delay=0 ndelay=3000000 max_queue=1 lbpu=1
load sd_mod
await test -b /dev/sda
echo mq-deadline >/sys/block/sda/queue/scheduler
echo 64 >/sys/block/sda/queue/nr_requests
echo $((256 << 10)) >/sys/block/sda/queue/discard_max_bytes
mount_ext4 sda
new_file /srv/table 4
start_recorder trim --device sda --rotate 1s
start_job database /srv/table 14 --thinktime=4ms
await_reads sda 200
as fstrim fstrim /srv
await_jobs
stop_recorder
