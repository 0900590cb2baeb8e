#!/usr/bin/env bash
# QEMU allows /dev/vda 100 IOPS. A database that asked for a third of that starts eight more threads.
source ./stage.sh

load virtio_blk
await test -b /dev/vda
start_recorder device_limit
start_job database /dev/vda 7 --thinktime=30ms
start_job database /dev/vda 4 --numjobs=8 --thread --startdelay=2
await_jobs
stop_recorder
