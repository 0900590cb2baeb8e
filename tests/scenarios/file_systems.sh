#!/usr/bin/env bash
# File systems at work, with writeback, syncs and trims, on a variety of stacks, all recorded at once.
source ./lib.sh

load -a ext4 xfs crypto-crc32c bfq dm-thin-pool raid0 raid456
for _ in 0 1 2 3 4 5 6; do
  new_null_device irqmode=2 completion_nsec=200000 size=400 memory_backed=1 cache_size=4 discard=1
done
echo bfq >/sys/block/nullb0/queue/scheduler
echo mq-deadline >/sys/block/nullb1/queue/scheduler
mdadm --create /dev/md0 --level=0 --chunk=64 --raid-devices=2 --run --quiet /dev/nullb{1,2}
mdadm --create /dev/md1 --level=5 --chunk=64 --raid-devices=3 --assume-clean --run --quiet /dev/nullb{3,4,5}
new_mapped_device metadata '0 16384 linear /dev/nullb6 0'
new_mapped_device data '0 524288 linear /dev/nullb6 16384'
new_mapped_device pool '0 524288 thin-pool /dev/dm-0 /dev/dm-1 128 0'
dmsetup message pool 0 'create_thin 0'
new_mapped_device thin '0 262144 thin /dev/dm-2 0'

tops=(nullb0 md0 md1 dm-3)
mkfs.xfs -q -K /dev/nullb0
for device in "${tops[@]}"; do
  [[ $device == nullb0 ]] || mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 -N 256 "/dev/$device" 64M
  mkdir "$scratch/$device"
done
new_cgroup limited
echo "$(</sys/block/nullb0/dev) wiops=200" >"$cgroup_folder/io.max"

start_recorder rec --rotate 500ms
sleep 1
cp /proc/diskstats before
for device in "${tops[@]}"; do
  mount "/dev/$device" "$scratch/$device"
  in_cgroup "$cgroup_folder" fio --directory="$scratch/$device" --output=/dev/null --size=4M \
    --name=buffered --rw=randwrite --bsrange=4k-256k --fsync=16 \
    --name=direct --rw=randrw --bsrange=4k-1M --direct=1 --ioengine=libaio --iodepth=8 --io_size=8M
  rm "$scratch/$device/buffered.0.0"
  sync
  [[ $device == md1 ]] || fstrim --length 32M "$scratch/$device"
  umount "$scratch/$device"
done
sleep 2
stop_recorder
cp /proc/diskstats after
