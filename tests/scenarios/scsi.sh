#!/usr/bin/env bash
# A SCSI disk with a planted delay: commands, flushes and a journal, then a busy host, then a bad sector.
source ./lib.sh

load sd_mod
load scsi_debug dev_size_mb=64 ndelay=20000000
await test -b /dev/sda
settings=/sys/bus/pseudo/drivers/scsi_debug
# The partition scan is still reading.
sleep 1

start_recorder commands --device sda
sg_inq /dev/sda >/dev/null
dd if=/dev/zero of=/dev/sda bs=4k count=1 oflag=direct conv=fsync status=none
stop_recorder

# A journal commit asks for a flush before it and FUA, which this disk can do by itself.
load -a ext4 crypto-crc32c
mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 -N 64 /dev/sda 8M
mkdir "$scratch/mount"
mount -o noinit_itable /dev/sda "$scratch/mount"
start_recorder journal --device sda
dd if=/dev/zero of="$scratch/mount/file" bs=4k count=1 conv=fsync status=none
stop_recorder
umount "$scratch/mount"

echo 0 >$settings/ndelay
echo 1 >$settings/delay
echo 0x8000 >$settings/opts
echo 7 >$settings/every_nth
counters before sda
start_recorder busy --device sda
run_fio busy sda --rw=randread --iodepth=8 --number_ios=200
stop_recorder
counters after sda

echo 0 >$settings/every_nth
echo 2 >$settings/opts
start_recorder errors --device sda
# The planted medium error is at sectors 4660 to 4669.
dd if=/dev/sda of=/dev/null bs=4k skip=100 count=1 iflag=direct status=none
dd if=/dev/sda of=/dev/null bs=64k skip=36 count=1 iflag=direct status=none || fact dd_failed 1
stop_recorder
