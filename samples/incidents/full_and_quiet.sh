#!/usr/bin/env bash
# Control: a database only reads a full file system, and an image is copied past the end of a disk.
source ./stage.sh

new_disk 500 size=24
mount_ext4 nullb0
new_file /srv/table 4
dd if=/dev/zero of=/srv/archive bs=1M conv=fsync status=none 2>/dev/null || sync
new_disk 500 size=4
start_recorder full_and_quiet
start_job database /srv/table 2 --thinktime=8ms
as image dd if=/dev/zero of=/dev/nullb1 bs=1M oflag=direct status=none 2>/dev/null || true
await_jobs
stop_recorder
