#!/usr/bin/env bash
# A database syncs a file on NFS, and the network to the server is down for three seconds.
source ./stage.sh

mount_nfs
start_recorder nfs_gone
start_job database /srv/log 6 "${commits[@]}" --thinktime=50ms
await test -s /mnt/log
ip link set lo down
sleep 3
ip link set lo up
await_jobs
stop_recorder
