#!/usr/bin/env bash
# Two partitions of one disk.
source ./lib.sh

new_loop 64M
disk=$device
addpart "/dev/$disk" 1 2048 20480
addpart "/dev/$disk" 2 32768 20480
settle
fact disk "$disk"

workload() {
  run_fio first "${disk}p1" --rw=randread --number_ios=70
  run_fio second "${disk}p2" --rw=randread --number_ios=30
}
start_recorder whole --device "$disk"
workload
stop_recorder
start_recorder part --device "$(<"/sys/class/block/${disk}p2/dev")"
workload
stop_recorder
