#!/usr/bin/env bash
# Control: a benchmark keeps a disk at its limit of 8 MiB a second from start to end.
source ./stage.sh

new_disk 1000 mbps=8
start_recorder flat_out
start_job benchmark /dev/nullb0 4 "${deep[@]}" --iodepth=16 --bs=32k
await_jobs
stop_recorder
