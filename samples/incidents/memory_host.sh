#!/usr/bin/env bash
# A leak fills the host. What it cannot swap out, it takes from a database's cache on XFS over a volume.
source ./stage.sh

new_disk 3000
new_delayed_device data nullb0 0 0 0
mount_xfs "$device"
new_file /srv/table 64
new_disk 2000
mkswap --quiet /dev/nullb1
swapon /dev/nullb1
start_recorder memory_host
start_job database /srv/table 11 --direct=0 --pre_read=1 --invalidate=0 --thinktime=1ms
await_reads nullb0 64
sleep 1
# Huge pages take the rest of the memory without the time that it takes to touch it.
echo $(($(awk '$1 == "MemFree:" {print $2}' /proc/meminfo) / 2048 - 110)) >/proc/sys/vm/nr_hugepages
as leak timeout 7 dd if=/dev/zero of=/dev/null bs=330M status=none || true
await_jobs
stop_recorder
