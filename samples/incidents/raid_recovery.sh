#!/usr/bin/env bash
# A dm-raid volume with parity rebuilds one of its three disks, while a database reads and writes.
source ./stage.sh

for _ in 0 1 2; do new_narrow_disk 4000 2; done
load -a crypto-crc32c dm-raid
table() { echo "0 $((512 << 11)) raid raid5_ls $* 3 - /dev/nullb0 - /dev/nullb1 - /dev/nullb2"; }
new_mapped_device data "$(table 2 128 nosync)"
start_recorder raid_recovery
start_job database "/dev/$device" 8 --thinktime=8ms --rw=randrw
await_reads "$device" 10
learn_normal
dmsetup reload data --table "$(table 5 128 rebuild 2 min_recovery_rate 200000)"
dmsetup resume --noudevsync --nolockfs data
await_jobs
stop_recorder
