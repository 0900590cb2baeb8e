#!/usr/bin/env bash
# Two partitions of one disk, and a zram device, which takes no requests.
source ./lib.sh

new_loop 64M
disk=$device
addpart "/dev/$disk" 1 2048 20480
addpart "/dev/$disk" 2 32768 20480
! in_guest || load zram num_devices=0
zram=zram$(</sys/class/zram-control/hot_add)
on_exit "echo ${zram#zram} >/sys/class/zram-control/hot_remove"
echo 32M >"/sys/block/$zram/disksize"
settle
fact disk "$disk"
fact zram "$zram"

workload() {
  run_fio first "${disk}p1" --rw=randread --number_ios=70
  run_fio second "${disk}p2" --rw=randread --number_ios=30
  run_fio zram "$zram" --rw=randwrite --bs=16k --number_ios=50
}
start_recorder whole --device "$disk" --device "/dev/$zram"
workload
stop_recorder
start_recorder part --device "$(<"/sys/class/block/${disk}p2/dev")"
workload
stop_recorder
