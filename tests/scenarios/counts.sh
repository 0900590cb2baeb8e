#!/usr/bin/env bash
# Two processes' random reads and writes of mixed sizes, across many segments.
source ./lib.sh

new_loop 256M
start_recorder rec --device "$device" --rotate 100ms
run_fio load "$device" --rw=randrw --bsrange=4k-128k --iodepth=16 --numjobs=2 --number_ios=4000 --io_size=8G
stop_recorder_with TERM
