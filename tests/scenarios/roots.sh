#!/usr/bin/env bash
# Incidents in which one cause produces another's symptom.
source ./stage.sh

new_disk 1000
mount_ext4 nullb0
echo $((8 << 20)) >/proc/sys/vm/dirty_bytes
mkdir /sys/fs/cgroup/import.service
echo "$(</sys/block/nullb0/dev) wbps=$((8 << 20))" >/sys/fs/cgroup/import.service/io.max
start_recorder limit_behind_stalls --device nullb0
good_time import /srv/log --direct=0 --rw=write --bs=64k --size=1M --thinktime=20ms
as import dd if=/dev/zero of=/srv/archive bs=1M count=32 status=none
stop_recorder
umount /srv

new_narrow_disk 2000 2
mount_ext4 nullb1
new_file /srv/table 32
start_recorder neighbour_behind_misses --device nullb1
start_job database /srv/table 7 --direct=0 --thinktime=2ms
start_job backup /srv/table 2 "${deep[@]}" --startdelay=3
await_jobs
stop_recorder

new_disk 1000
new_disk 1000
new_delayed_device good nullb2 0 0 0
new_delayed_device bad nullb3 0 0 0
load raid1
mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --assume-clean /dev/dm-0 /dev/dm-1
start_recorder leg_behind_mirror --device md0
start_job database /dev/md0 7 --rw=randwrite --thinktime=4ms
sleep 4
set_delays bad nullb3 25 25 0
await_jobs
stop_recorder
