#!/usr/bin/env bash
# Noisy neighbours of other kinds than the sample's. /dev/vda is limited to 100 IOPS by QEMU.
source ./stage.sh

new_disk 500 mbps=4
start_recorder bandwidth --device nullb0
start_job database /dev/nullb0 6 --thinktime=4ms
start_job backup /dev/nullb0 3 "${deep[@]}" --iodepth=8 --rw=write --bs=64k --startdelay=2
start_job monitor /dev/nullb0 6 --thinktime=100ms
await_jobs
stop_recorder

load virtio_blk
await test -b /dev/vda
echo none >/sys/block/vda/queue/scheduler
start_recorder inside_device --device vda
start_job database /dev/vda 7 --thinktime=30ms
start_job backup /dev/vda 3 "${deep[@]}" --startdelay=2
await_jobs
stop_recorder

# Neither cgroups nor names tell these apart, and the neighbour never lets up.
new_narrow_disk 2000 2
start_recorder one_cgroup --device nullb1
fio "${reads[@]}" --filename=/dev/nullb1 --runtime=60 "${deep[@]}" --thread &
fact aggressor $!
await_reads nullb1 100
fio "${reads[@]}" --filename=/dev/nullb1 --runtime=3
kill $!
wait $! || true
stop_recorder
