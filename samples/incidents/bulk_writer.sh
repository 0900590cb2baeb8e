#!/usr/bin/env bash
# An import writes 8 MiB at a time, past the cache. The kernel splits each into 128 requests, and a database reads behind them.
source ./stage.sh

new_narrow_disk 4000 2
echo 64 >/sys/block/nullb0/queue/max_sectors_kb
mount_ext4 nullb0
new_file /srv/table 4
fallocate --length 64M /srv/archive
echo 8 >/proc/sys/vm/nr_hugepages
take_advice
start_recorder bulk_writer --device nullb0
start_job database /srv/table 10 --thinktime=8ms
start_job import /srv/archive 4 --rw=write --bs=8M --iomem=mmaphuge --startdelay=3
await_jobs
stop_recorder
