#!/usr/bin/env bash
# QEMU allows /dev/vda 600 IOPS until its credits run out, and then 100. The load does not change.
source ./stage.sh

load virtio_blk
await test -b /dev/vda
start_recorder burst_credits
start_job database /dev/vda 7 "${deep[@]}" --iodepth=8
await_jobs
stop_recorder
