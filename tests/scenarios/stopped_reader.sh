#!/usr/bin/env bash
# The recorder is stopped under load, so that its rings overflow.
source ./lib.sh

new_fast_device
echo none >"/sys/block/$device/queue/scheduler"
echo 2 >"/sys/block/$device/queue/nomerges"
on_exit "echo 0 >/sys/block/$device/queue/nomerges"
counters before "$device"
start_recorder rec --device "$device" --buffer 1M --rotate 200ms
run_fio before "$device" --rw=randread --number_ios=300
kill -STOP "$recorder"
run_fio during "$device" --rw=randread --iodepth=8 --numjobs=2 --number_ios=10000
kill -CONT "$recorder"
# A segment sealed from now on shows that the recorder has caught up.
touch "$scratch/resumed"
has_caught_up() { [[ $(find "$scratch/rec" -name '*.segment.parquet' -newer "$scratch/resumed" | wc -l) -ge 2 ]]; }
await has_caught_up
run_fio after "$device" --rw=randwrite --number_ios=300
stop_recorder
counters after "$device"
