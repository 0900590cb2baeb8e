#!/usr/bin/env bash
# fstrim keeps a disk that serves one command at a time busy with discards, and a database reads between them.
source ./stage.sh

new_scsi_disk dev_size_mb=64 ndelay=3000000 max_queue=1 lbpu=1
echo none >/sys/block/sda/queue/scheduler
echo $((64 << 10)) >/sys/block/sda/queue/discard_max_bytes
mount_ext4 sda
new_file /srv/table 4
start_recorder discard_burst
start_job database /srv/table 7 --thinktime=8ms
await_reads sda 10
learn_normal
as fstrim fstrim /srv
await_jobs
stop_recorder
