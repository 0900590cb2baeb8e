#!/usr/bin/env bash
# A database and a backup share an ext4 file system on a volume over an emulated 2 ms disk.
source ./lib.sh

load -a dm-mod ext4 crypto-crc32c
new_null_device irqmode=2 completion_nsec=2000000 hw_queue_depth=4 memory_backed=1 cache_size=64 size=256
echo mq-deadline >/sys/block/nullb0/queue/scheduler
new_mapped_device vg0-data '0 393216 linear /dev/nullb0 2048'
mkfs.ext4 -q -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/dm-0
mkdir "$scratch/data"
mount /dev/dm-0 "$scratch/data"
on_exit umount "$scratch/data"
echo +io >/sys/fs/cgroup/cgroup.subtree_control
for name in database backup; do
  mkdir "/sys/fs/cgroup/$name.service"
  cp "$(command -v fio)" "$scratch/$name"
done
dd if=/dev/zero of="$scratch/data/table" bs=1M count=32 conv=fsync status=none

# job NAME OPTION...
job() {
  in_cgroup "/sys/fs/cgroup/$1.service" "$scratch/$1" --directory="$scratch/data" --direct=1 --ioengine=libaio \
    --time_based --output=/dev/null "${@:2}"
}
start_recorder mixed --device /dev/mapper/vg0-data --rotate 3s --probes block
job backup --name=backup --filename=table --rw=read --bs=128k --iodepth=16 --startdelay=2 --runtime=2 &
job database --runtime=6 --name=queries --filename=table --rw=randread --bs=8k --rate_iops=150 \
  --name=log --size=1M --rw=write --bs=4k --fsync=1 --rate_iops=20
wait $!
stop_recorder
