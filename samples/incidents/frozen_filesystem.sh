#!/usr/bin/env bash
# A snapshot freezes ext4 for two seconds under a logger.
source ./stage.sh

new_disk 1000
mount_ext4 nullb0
start_recorder frozen_filesystem --rotate 2s
start_job logger /srv/log 5 --direct=0 --rw=write --size=4M --thinktime=20ms --fallocate=none
await test -s /srv/log
as snapshot fsfreeze --freeze /srv
sleep 2
as snapshot fsfreeze --unfreeze /srv
await_jobs
stop_recorder
