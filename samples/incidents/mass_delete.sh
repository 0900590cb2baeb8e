#!/usr/bin/env bash
# A cleanup deletes files from XFS, which is mounted with discard on a volume. The kernel's discards hold up a database.
source ./stage.sh

new_narrow_disk 4000 2 discard=1
echo $((32 << 10)) >/sys/block/nullb0/queue/discard_max_bytes
new_linear_volume data nullb0
load xfs
echo 100 >/proc/sys/fs/xfs/xfssyncd_centisecs
mount_xfs "$device" discard
new_file /srv/table 4
for number in {1..4}; do new_file "/srv/old.$number" 8; done
start_recorder mass_delete
start_job database /srv/table 6 --thinktime=8ms
await_reads nullb0 100
as cleanup rm /srv/old.*
await_jobs
stop_recorder
