#!/usr/bin/env bash
# A logger's writes wait while its file system is frozen for two seconds. Waits are not recorded.
source ./stage.sh

new_disk 1000
mount_ext4 nullb0
start_recorder filesystem_wait --device nullb0 --probes block,writeback,vfs
start_job logger /srv/log 6 --direct=0 --rw=write --size=4M --thinktime=20ms --fallocate=none
await test -s /srv/log
sleep 1
fsfreeze --freeze /srv
sleep 2
fsfreeze --unfreeze /srv
await_jobs
stop_recorder
