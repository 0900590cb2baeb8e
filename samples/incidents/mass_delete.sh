#!/usr/bin/env bash
# A cleanup deletes files from XFS, which is mounted with discard on a volume. The kernel's discards hold up a database.
source ./stage.sh

new_scsi_disk dev_size_mb=304 ndelay=3000000 max_queue=1 lbpu=1
echo none >/sys/block/sda/queue/scheduler
echo $((32 << 10)) >/sys/block/sda/queue/discard_max_bytes
new_linear_volume data sda
load xfs
echo 100 >/proc/sys/fs/xfs/xfssyncd_centisecs
mount_xfs "$device" discard
new_file /srv/table 4
for number in {1..3}; do new_file "/srv/old.$number" 8; done
start_recorder mass_delete
start_job database /srv/table 7 --thinktime=8ms
await_reads sda 10
learn_normal
as cleanup rm /srv/old.*
await_jobs
stop_recorder
