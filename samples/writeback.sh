#!/usr/bin/env bash
# Background, periodic and sync writeback of 30 MiB on ext4. The kernel's own count is in the facts.
source ./lib.sh

load -a ext4 crypto-crc32c
new_disk 1000
mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/nullb0
mount /dev/nullb0 /srv
sync
echo $((8 << 20)) >/proc/sys/vm/dirty_background_bytes
echo 100 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
pages_written() { awk '$1 == "nr_written" {print $2}' /proc/vmstat; }

start_recorder writeback --device nullb0
before=$(pages_written)
dd if=/dev/zero of=/srv/large bs=1M count=24 status=none
sleep 1
dd if=/dev/zero of=/srv/small bs=1M count=2 status=none
sleep 3
dd if=/dev/zero of=/srv/last bs=1M count=4 status=none
sync
fact pages $(($(pages_written) - before))
stop_recorder
