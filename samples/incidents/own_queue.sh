#!/usr/bin/env bash
# Control: one service goes from one read at a time to 64, on a disk that serves two.
source ./stage.sh

new_narrow_disk 4000 2
start_recorder own_queue --device nullb0
start_job backup /dev/nullb0 2
await_jobs
start_job backup /dev/nullb0 3 "${deep[@]}" --numjobs=2
await_jobs
stop_recorder
