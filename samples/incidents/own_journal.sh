#!/usr/bin/env bash
# Control: a database syncs as in journal_data, while the import fills a file system on another disk.
source ./stage.sh

new_disk 1000
new_file_system ext4 nullb0
new_disk 4000
mount_ext4 nullb1
echo $((1 << 20)) >/proc/sys/vm/dirty_background_bytes
start_recorder own_journal
start_job database /srv/log 4 "${commits[@]}" --thinktime=20ms
start_job logger /srv/other 4 "${commits[@]}" --thinktime=5ms
await test -s /srv/log
as import dd if=/dev/zero of="$folder/archive" bs=1M count=24 status=none
await_jobs
stop_recorder
