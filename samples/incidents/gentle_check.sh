#!/usr/bin/env bash
# Control: a check of a mirror is held to 1 MB a second, and a database does not feel it.
source ./stage.sh

new_disk 4000
new_disk 4000
load raid1
mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --assume-clean /dev/nullb{0,1}
echo 1000 >/sys/block/md0/md/sync_speed_max
start_recorder gentle_check
start_job database /dev/md0 5 --thinktime=8ms
await_reads md0 100
echo check >/sys/block/md0/md/sync_action
await_jobs
stop_recorder
