#!/usr/bin/env bash
# Control: a backup reads a file once, under a memory limit far below its size.
source ./stage.sh

new_disk 4000
mount_ext4 nullb0
new_file /srv/table 4
new_file /srv/archive 96
set_for backup memory.max 16M
start_recorder memory_stream
start_job database /srv/table 4 --thinktime=8ms
as backup dd if=/srv/archive of=/dev/null bs=64k status=none
await_jobs
stop_recorder
