#!/usr/bin/env bash
# An import leaves 48 MiB dirty and ends. When they expire, the flusher writes them past a database's reads.
source ./stage.sh

new_disk 4000 hw_queue_depth=2
echo 32 >/sys/block/nullb0/queue/max_sectors_kb
echo mq-deadline >/sys/block/nullb0/queue/scheduler
echo 128 >/sys/block/nullb0/queue/nr_requests
echo 0 >/sys/block/nullb0/queue/wbt_lat_usec
mount_ext4 nullb0
new_file /srv/table 4
echo 100 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
take_advice
start_recorder writeback_burst --device nullb0
start_job database /srv/table 10 --thinktime=8ms
await_reads nullb0 100
as import dd if=/dev/zero of=/srv/archive bs=1M count=48 status=none
for mebibytes in 16 48; do
  await_written nullb0 $mebibytes
  fact "at_$mebibytes" "$(cut -d' ' -f1 /proc/uptime) $(sectors_written_by nullb0)"
done
await_jobs
stop_recorder
