#!/usr/bin/env bash
# A database's table fits its cache until its memory limit is lowered. No read then takes 10 ms.
source ./stage.sh

new_disk 1500
mount_ext4 nullb0
new_file /srv/table 48
as database cat /srv/table >/dev/null
start_recorder memory_limit
start_job database /srv/table 6 --direct=0 --invalidate=0 --thinktime=500us
sleep 3
squeeze database 16
await_jobs
stop_recorder
