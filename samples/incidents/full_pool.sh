#!/usr/bin/env bash
# A thin pool beneath XFS runs out of blocks. It queues the writes for 3 s, and then fails them.
source ./stage.sh

new_thin_volume 80
echo 3 >/sys/module/dm_thin_pool/parameters/no_space_timeout
mount_xfs dm-1
start_recorder full_pool
as import dd if=/dev/zero of=/srv/archive bs=1M count=32 oflag=direct status=none 2>/dev/null || true
sleep 1
stop_recorder
