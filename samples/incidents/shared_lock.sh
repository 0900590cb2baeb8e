#!/usr/bin/env bash
# A backup reads a file on XFS over a volume in large direct reads, each of which keeps a logger from writing to it.
source ./stage.sh

new_disk 4000 hw_queue_depth=2
load dm-mod
new_mapped_device data "0 $(</sys/block/nullb0/size) linear /dev/nullb0 0"
mount_xfs "$device"
new_file /srv/shared 24
echo 64 >/sys/block/nullb0/queue/max_sectors_kb
start_recorder shared_lock
start_job logger /srv/shared 5 --direct=0 --rw=randwrite --size=1M --thinktime=20ms
await_begun logger /srv/shared
learn_normal
as backup dd if=/srv/shared of=/dev/null bs=4M skip=1 iflag=direct status=none
await_jobs
stop_recorder
