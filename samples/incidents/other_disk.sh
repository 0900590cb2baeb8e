#!/usr/bin/env bash
# Control: a backup saturates one disk while a database reads another.
source ./stage.sh

new_narrow_disk 2000 2
# On a faster disk, the backup would take an emulated CPU from the database.
new_narrow_disk 12000 2
start_recorder other_disk --device nullb0 --device nullb1
start_job database /dev/nullb0 7 --thinktime=8ms
start_job backup /dev/nullb1 3 "${deep[@]}" --rw=randwrite --bs=64k --startdelay=2
await_jobs
stop_recorder
