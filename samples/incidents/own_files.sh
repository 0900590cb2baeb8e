#!/usr/bin/env bash
# Control: an import and four loggers write as in file_lock, but to files of their own.
source ./stage.sh

new_disk 8000
mount_ext4 nullb0
new_file /srv/log 1
start_recorder own_files
start_job logger /srv/log 3 --direct=0 --rw=randwrite --size=1M --thinktime=20ms --numjobs=4 --thread
start_job import /srv/archive 3 --rw=write --bs=1M --size=64M --fallocate=none
await_jobs
stop_recorder
