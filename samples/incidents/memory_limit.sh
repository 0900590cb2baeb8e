#!/usr/bin/env bash
# A database's table fits its cache until its memory limit is lowered. No read then takes 10 ms.
source ./stage.sh

new_disk 1500
mount_ext4 nullb0
new_file /srv/table 24
as database cat /srv/table >/dev/null
start_recorder memory_limit
start_job database /srv/table 8 --direct=0 --invalidate=0 --thinktime=500us
await_begun database /srv/table
sleep 3
squeeze database 8
await_jobs
stop_recorder
