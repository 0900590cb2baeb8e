#!/usr/bin/env bash
# A zram device, which takes no requests.
source ./lib.sh

load zram num_devices=1
echo 32M >/sys/block/zram0/disksize
start_recorder rec --device /dev/zram0
run_fio load zram0 --rw=randwrite --bs=16k --number_ios=50
stop_recorder
