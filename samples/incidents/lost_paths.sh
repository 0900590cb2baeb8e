#!/usr/bin/env bash
# Both paths to a disk go offline for 3 s, and dm-multipath queues the I/O.
source ./stage.sh

load -a dm-multipath dm-round-robin
new_scsi_disk dev_size_mb=64 ndelay=2000000 add_host=2 vpd_use_hostno=0
await test -b /dev/sdb
new_mapped_device mpatha '0 131072 multipath 1 queue_if_no_path 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'
start_recorder lost_paths
start_job database /dev/dm-0 6 --thinktime=8ms
await_reads dm-0 100
echo offline | tee /sys/block/sd[ab]/device/state >/dev/null
sleep 3
echo running | tee /sys/block/sd[ab]/device/state >/dev/null
for path in sda sdb; do dmsetup message mpatha 0 reinstate_path /dev/$path; done
await_jobs
stop_recorder
