#!/usr/bin/env bash
# Stacked devices, with 10 ms planted in the disks or 20 ms in the host.
source ./lib.sh

load -a dm-mod dm-delay dm-crypt raid1 xts aes-generic
slow=(irqmode=2 completion_nsec=10000000)
new_null_device "${slow[@]}"
new_null_device "${slow[@]}"
new_null_device irqmode=0
new_null_device "${slow[@]}"
new_null_device "${slow[@]}"
new_mapped_device vg-striped '0 131072 striped 2 128 /dev/nullb0 2048 /dev/nullb1 2048'
new_mapped_device secret "0 131072 crypt aes-xts-plain64 $(printf '%s' {10..41}) 0 /dev/dm-0 0"
new_mapped_device delayed '0 131072 delay /dev/nullb2 0 20'
mdadm --build /dev/md0 --level=1 --raid-devices=2 --assume-clean --quiet /dev/nullb3 /dev/nullb4
# The first open scans for partitions.
: </dev/md0

start_recorder rec --device /dev/mapper/secret --device delayed --device md0 --rotate 100ms
run_fio secret dm-1 --rw=randrw --bs=16k --blockalign=8k --number_ios=100 --iodepth=2
run_fio delayed dm-2 --rw=randread --number_ios=50 --iodepth=4
run_fio mirror md0 --rw=randwrite --number_ios=40
stop_recorder
