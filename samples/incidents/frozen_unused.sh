#!/usr/bin/env bash
# Control: a snapshot freezes a file system that is only being read, while a logger writes to another.
source ./stage.sh

new_disk 2000
new_file_system ext4 nullb0
new_disk 2000
mount_ext4 nullb1
mount -o remount,noatime /srv
new_file /srv/table 4
start_recorder frozen_unused
start_job database /srv/table 4 --thinktime=8ms
start_job logger "$folder/log" 4 "${commits[@]}" --thinktime=20ms
await_reads nullb1 20
as snapshot fsfreeze --freeze /srv
sleep 2
as snapshot fsfreeze --unfreeze /srv
await_jobs
stop_recorder
