#!/usr/bin/env bash
# NVMe's own multipath, which queues to one disk and dispatches on a hidden one.
source ./lib.sh

load nvme
await compgen -G '/dev/nvme?n1'
device=$(basename /dev/nvme?n1)
sleep 1

start_recorder rec --device "$device"
run_fio random "$device" --rw=randrw --number_ios=100 --iodepth=4
run_fio merged "$device" --rw=read --number_ios=64 --iodepth=8 --iodepth_batch_submit=8 --iodepth_batch_complete_min=8
stop_recorder
