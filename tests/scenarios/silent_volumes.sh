#!/usr/bin/env bash
# Volumes that send no remap, on disks with 10 ms planted in them.
source ./lib.sh

load -a dm-mod dm-raid raid1 raid456 dm-verity dm-integrity bcache crypto-crc32c
for _ in {0..9}; do new_null_device irqmode=2 completion_nsec=10000000 memory_backed=1 size=128; done

# As LVM makes it: each leg has a volume for its metadata, with a bitmap, and one for its data.
for leg in 0 1; do
  new_mapped_device "meta$leg" "0 8192 linear /dev/nullb$leg 0"
  new_mapped_device "image$leg" "0 16384 linear /dev/nullb$leg 8192"
done
new_mapped_device mirror '0 16384 raid raid1 2 0 nosync 2 /dev/dm-0 /dev/dm-1 /dev/dm-2 /dev/dm-3'
new_mapped_device parity '0 16384 raid raid5_ls 1 64 3 - /dev/nullb2 - /dev/nullb3 - /dev/nullb4'
root=$(veritysetup format --data-blocks 1024 --no-superblock --salt - /dev/nullb5 /dev/nullb6 | awk '/^Root/ {print $3}')
dmsetup create --noudevsync --readonly verified <<<"0 8192 verity 1 /dev/nullb5 /dev/nullb6 4096 4096 1024 0 sha256 $root -"
new_mapped_device checked '0 8192 integrity /dev/nullb7 0 4 D 1 internal_hash:crc32c'
make-bcache --bucket 64k --bdev /dev/nullb8 --cache /dev/nullb9 >/dev/null
for disk in nullb8 nullb9; do echo "/dev/$disk" >/sys/fs/bcache/register; done
await test -b /dev/bcache0
is_in_sync() { dmsetup status parity | grep -q AAA; }
await is_in_sync

new_cgroup tenant
start_recorder rec --device mirror --device parity --device verified --device checked --device bcache0 --rotate 300ms
load_on() { in_cgroup "$cgroup_folder" run_fio "$1" "$2" --number_ios=24 --iodepth=4 "${@:3}"; }
load_on mirror dm-4 --rw=randrw --bs=64k
load_on parity dm-5 --rw=randwrite
load_on verified dm-6 --rw=randread --readonly
load_on checked dm-7 --rw=randwrite
load_on cached bcache0 --rw=randwrite
stop_recorder
trap - EXIT
