#!/usr/bin/env bash
# More I/O than the queue has requests for.
source ./lib.sh

new_loop 64M
echo mq-deadline >"/sys/block/$device/queue/scheduler"
echo 4 >"/sys/block/$device/queue/nr_requests"
start_recorder rec --device "$device"
run_fio load "$device" --rw=randread --iodepth=64 --iodepth_batch_submit=64 --number_ios=640
stop_recorder
