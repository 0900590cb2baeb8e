#!/usr/bin/env bash
# An import extends a file on ext4 by large direct writes, each under the file's lock. Four loggers queue for it.
source ./stage.sh

new_disk 8000 mbps=16 max_sectors=128
mount_ext4 nullb0
new_file /srv/shared 1
start_recorder file_lock
start_job logger /srv/shared 5 --direct=0 --rw=randwrite --size=1M --thinktime=20ms --numjobs=4 --thread
await_begun logger /srv/shared
learn_normal
as import dd if=/dev/zero of=/srv/shared bs=8M seek=1 count=3 oflag=direct conv=notrunc status=none
await_jobs
stop_recorder
