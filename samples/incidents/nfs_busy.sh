#!/usr/bin/env bash
# Control: two services keep a healthy NFS server busy.
source ./stage.sh

mount_nfs
new_file /srv/table 4
start_recorder nfs_busy
start_job database /srv/table 4
start_job logger /srv/log 4 "${commits[@]}"
await_jobs
stop_recorder
