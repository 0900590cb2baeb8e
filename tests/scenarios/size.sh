#!/usr/bin/env bash
# 250,000 random 4 KiB reads.
source ./lib.sh

new_fast_device
# With room for every event, a busy test machine cannot cause loss.
start_recorder rec --device "$device" --buffer 1G
run_fio load "$device" --rw=randread --iodepth=16 --number_ios=250000
stop_recorder
