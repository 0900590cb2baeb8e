#!/usr/bin/env bash
# Workloads traced by iorec and blktrace at once. Each leaves a recording NAME and a folder NAME.capture.
source ./lib.sh

# start_both NAME DEVICE...
start_both() {
  local name=$1
  shift
  start_recorder "$name" --probes block --detail full "${@/#/--device=}"
  mkdir "$scratch/$name.capture"
  start_blktrace "$scratch/$name.capture" "$@"
}

stop_both() {
  kill -TERM "$tracer"
  wait "$tracer"
  stop_recorder
  cp -r "$scratch/$recording.capture" .
}

# journal DEVICE: a file system whose commits ask for a flush before them and for FUA.
journal() {
  mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 -N 64 "/dev/$1" 8M
  mkdir -p "$scratch/mount"
  # ext4 would read bitmaps at a random moment, at which only one tracer may have begun.
  mount -o noinit_itable,no_prefetch_block_bitmaps "/dev/$1" "$scratch/mount"
}
commit() { dd if=/dev/zero of="$scratch/mount/$1" bs=4k count=1 conv=fsync status=none; }

load -a dm-mod dm-multipath dm-round-robin raid1 ext4 crypto-crc32c sd_mod
batched=(--iodepth=16 --iodepth_batch_submit=16 --iodepth_batch_complete_min=16)

new_loop 64M
echo mq-deadline >"/sys/block/$device/queue/scheduler"
echo 64 >"/sys/block/$device/queue/max_sectors_kb"
start_both merges "$device"
run_fio back "$device" --rw=write --number_ios=32 "${batched[@]}"
run_fio front "$device" --rw=read:-8k --size=4M --io_size=128k "${batched[@]}"
run_fio scattered "$device" --rw=randwrite --size=64k --io_size=256k --norandommap=0 "${batched[@]}"
run_fio split "$device" --rw=read --bs=256k --number_ios=6 --iodepth=2
stop_both

addpart "/dev/$device" 1 2048 65536
journal "${device}p1"
start_both flushes "$device"
commit first
umount "$scratch/mount"
dd if=/dev/zero of="/dev/${device}p1" bs=8k seek=1 count=1 oflag=direct conv=fsync status=none
dd if=/dev/zero of="/dev/${device}p1" bs=16k seek=2 count=1 oflag=direct,dsync status=none
blkdiscard --force --offset 1M --length 2M "/dev/${device}p1" 2>/dev/null
blkdiscard --force --zeroout --offset 8M --length 1M "/dev/${device}p1" 2>/dev/null
stop_both

# blkparse gives the A of a traced partition the number of its disk.
start_both partition "${device}p1"
run_fio partition "${device}p1" --rw=randrw --number_ios=30 --norandommap=0
stop_both

for _ in 0 1 2 3; do new_null_device irqmode=2 completion_nsec=3000000 memory_backed=1 cache_size=16; done
new_mapped_device striped '0 131072 striped 2 128 /dev/nullb0 2048 /dev/nullb1 2048'
mdadm --build /dev/md0 --level=1 --raid-devices=2 --assume-clean --quiet /dev/nullb2 /dev/nullb3
journal dm-0
start_both stacks dm-0 md0 nullb0 nullb1 nullb2 nullb3
commit first
umount "$scratch/mount"
run_fio striped dm-0 --rw=randrw --bs=48k --blockalign=8k --number_ios=20 --iodepth=2 --norandommap=0
run_fio mirror md0 --rw=randwrite --number_ios=10
stop_both

load scsi_debug dev_size_mb=64 ndelay=5000000 add_host=2 vpd_use_hostno=0
await test -b /dev/sda -a -b /dev/sdb
sleep 1
new_mapped_device paths '0 131072 multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'
start_both multipath dm-1 sda sdb
run_fio paths dm-1 --rw=randrw --number_ios=20 --iodepth=2 --norandommap=0
run_fio merged dm-1 --rw=read --number_ios=16 "${batched[@]}"
dd if=/dev/null of=/dev/dm-1 conv=fsync,notrunc status=none
stop_both
dmsetup remove --noudevsync paths

settings=/sys/bus/pseudo/drivers/scsi_debug
start_both scsi sda
sg_inq /dev/sda >/dev/null
echo 0 >$settings/ndelay
echo 1 >$settings/delay
echo 0x8000 >$settings/opts
echo 7 >$settings/every_nth
run_fio busy sda --rw=randread --iodepth=4 --number_ios=30 --norandommap=0
echo 0 >$settings/every_nth
echo 2 >$settings/opts
# The planted medium error is at sectors 4660 to 4669.
dd if=/dev/sda of=/dev/null bs=64k skip=36 count=1 iflag=direct status=none 2>/dev/null || fact dd_failed 1
stop_both
