#!/usr/bin/env bash
# 1,024 random reads of a file on ext4, half of which is in the page cache, on a 4 ms disk.
source ./lib.sh

load -a ext4 crypto-crc32c
new_disk 4000
mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/nullb0
mount /dev/nullb0 /srv
dd if=/dev/zero of=/srv/table bs=1M count=4 oflag=direct conv=fsync status=none
xfs_io -r -c 'fadvise -r' -c 'pread -q -b 512k 0 2m' /srv/table

start_recorder half-cached --device nullb0
named database fio --name=queries --filename=/srv/table --rw=randread --bs=4k --ioengine=psync --invalidate=0 --output=/dev/null
stop_recorder
