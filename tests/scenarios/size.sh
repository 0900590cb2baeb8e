#!/usr/bin/env bash
# 250,000 random 4 KiB reads.
source ./lib.sh

new_fast_device
start_recorder rec --device "$device"
run_fio load "$device" --rw=randread --iodepth=16 --number_ios=250000
stop_recorder
