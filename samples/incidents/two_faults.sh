#!/usr/bin/env bash
# On one file system, a database thrashes under its memory limit while a snapshot freezes out a logger.
source ./stage.sh

new_disk 1500
mount_ext4 nullb0
mount -o remount,noatime /srv
new_file /srv/table 48
as database cat /srv/table >/dev/null
start_recorder two_faults
start_job database /srv/table 5 --direct=0 --invalidate=0 --thinktime=500us
start_job logger /srv/log 5 --direct=0 --rw=write --size=4M --thinktime=20ms --fallocate=none
await test -s /srv/log
sleep 1
squeeze database 16
as snapshot fsfreeze --freeze /srv
sleep 2
as snapshot fsfreeze --unfreeze /srv
await_jobs
stop_recorder
