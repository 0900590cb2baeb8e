#!/usr/bin/env bash
# I/O that merges at the back, at the front and between requests, that is split, and that overlaps.
source ./lib.sh

new_loop 64M
# Requests merge in a scheduler, and Linux 5.10's loop devices can have none.
grep -q mq-deadline "/sys/block/$device/queue/scheduler" || new_disk 100
echo mq-deadline >"/sys/block/$device/queue/scheduler"
echo 64 >"/sys/block/$device/queue/max_sectors_kb"
batched=(--iodepth=32 --iodepth_batch_submit=32 --iodepth_batch_complete_min=32)
counters before "$device"
start_recorder rec --device "$device" --rotate 100ms --detail full
run_fio back "$device" --rw=write --number_ios=512 "${batched[@]}"
run_fio front "$device" --rw=read:-8k --size=4M --io_size=2M "${batched[@]}"
run_fio scattered "$device" --rw=randwrite --size=128k --io_size=8M --norandommap=0 "${batched[@]}"
run_fio split "$device" --rw=read --bs=256k --number_ios=40 --iodepth=4
run_fio overlapping "$device" --rw=randread --bs=8k --blockalign=4k --size=16k --io_size=4M --iodepth=16
stop_recorder
counters after "$device"
