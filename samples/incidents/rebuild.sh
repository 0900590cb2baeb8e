#!/usr/bin/env bash
# A check of a mirror runs at full speed, on disks that serve two requests at once, past a database's reads.
source ./stage.sh

new_narrow_disk 4000 2
new_narrow_disk 4000 2
load raid1
mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --assume-clean /dev/nullb{0,1}
echo 200000 >/sys/block/md0/md/sync_speed_min
mount_ext4 md0
new_file /srv/table 4
start_recorder rebuild
start_job database /srv/table 7 --thinktime=8ms
await_reads md0 10
learn_normal
as checkarray tee /sys/block/md0/md/sync_action <<<check >/dev/null
await_jobs
echo idle >/sys/block/md0/md/sync_action
stop_recorder
