#!/usr/bin/env bash
# Each commit of btrfs, on a volume, first writes all that an import has left dirty. A database's syncs are such commits.
source ./stage.sh

new_disk 3000 hw_queue_depth=2
load -a dm-mod btrfs
new_mapped_device data "0 $(</sys/block/nullb0/size) linear /dev/nullb0 0"
mkfs.btrfs --quiet --nodiscard "/dev/$device" >/dev/null
mount -o flushoncommit,notreelog "/dev/$device" /srv
echo 64 >/sys/block/nullb0/queue/max_sectors_kb
start_recorder journal_btrfs
start_job database /srv/log 7 "${commits[@]}" --thinktime=20ms
await test -s /srv/log
learn_normal
as import dd if=/dev/zero of=/srv/archive bs=1M count=48 status=none
await_jobs
stop_recorder
