#!/usr/bin/env bash
# An import's io.max holds back its data, which each commit of ext4 must wait for. A database's syncs wait for the commits.
source ./stage.sh

new_disk 1000
mount_ext4 nullb0
mount -o remount,dioread_lock /srv
set_for import io.max "$(</sys/block/nullb0/dev) wbps=$((4 << 20))"
echo $((1 << 20)) >/proc/sys/vm/dirty_background_bytes
start_recorder journal_data
start_job database /srv/log 7 "${commits[@]}" --thinktime=20ms
await test -s /srv/log
learn_normal
as import dd if=/dev/zero of=/srv/archive bs=1M count=12 status=none
await_jobs
stop_recorder
