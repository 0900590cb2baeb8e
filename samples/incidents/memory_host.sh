#!/usr/bin/env bash
# A leak fills the host. What it cannot swap out, it takes from a database's cache on XFS over a volume.
source ./stage.sh

new_disk 3000
new_delayed_device data nullb0 0 0 0
mount_xfs "$device"
new_file /srv/table 32
new_disk 2000
# The disk takes its memory now. It would hang if it found none later.
dd if=/dev/zero of=/dev/nullb1 bs=4M count=80 oflag=direct status=none
mkswap --quiet /dev/nullb1
swapon /dev/nullb1
as database cat /srv/table >/dev/null
start_recorder memory_host
start_job database /srv/table 9 --direct=0 --invalidate=0 --thinktime=1ms
await_begun database /srv/table
learn_normal
# Huge pages take the rest of the memory without the time that it takes to touch it.
echo $(($(awk '$1 == "MemFree:" {print $2}' /proc/meminfo) / 2048 - 110)) >/proc/sys/vm/nr_hugepages
as leak timeout 4 dd if=/dev/zero of=/dev/null bs=330M status=none || true
await_jobs
stop_recorder
