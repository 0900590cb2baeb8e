#!/usr/bin/env bash
# Control: a file system with a few writes that nobody waits for.
source ./stage.sh

new_disk 1000
mount_ext4 nullb0
echo 100 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
start_recorder healthy_idle --device nullb0
as logger dd if=/dev/zero of=/srv/log bs=1M count=8 status=none
sleep 6
stop_recorder
