#!/usr/bin/env bash
# Stacked devices, with 10 ms planted in the disks or 20 ms in the host.
source ./lib.sh

load -a dm-mod dm-delay dm-crypt raid1 xts aes-generic
slow=(irqmode=2 completion_nsec=10000000)
new_null_device "${slow[@]}"
new_null_device "${slow[@]}"
new_null_device irqmode=0
new_null_device "${slow[@]}" memory_backed=1 cache_size=16
new_null_device "${slow[@]}" memory_backed=1 cache_size=16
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

load -a ext4 crypto-crc32c
mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 -N 64 /dev/md0 8M
mkdir "$scratch/mount"
mount -o noinit_itable /dev/md0 "$scratch/mount"
on_exit umount "$scratch/mount"
start_recorder journal --device md0
dd if=/dev/zero of="$scratch/mount/file" bs=4k count=1 conv=fsync status=none
stop_recorder
