#!/usr/bin/env bash
# An import fills a file system, and a logger's writes then fail.
source ./stage.sh

new_disk 500 size=24
mount_ext4 nullb0
start_recorder no_space
as import dd if=/dev/zero of=/srv/archive bs=1M status=none 2>/dev/null || true
for _ in 1 2 3; do
  as logger dd if=/dev/zero of=/srv/log bs=1M count=1 oflag=append conv=notrunc status=none 2>/dev/null || true
  sleep 0.5
done
stop_recorder
