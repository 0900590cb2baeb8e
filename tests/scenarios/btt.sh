#!/usr/bin/env bash
# One workload, traced by iorec and blktrace at once. It is deeper than the device, so I/O also queues.
source ./lib.sh

new_null_device irqmode=2 completion_nsec=5000000 hw_queue_depth=4
echo mq-deadline >"/sys/block/$device/queue/scheduler"
start_recorder rec --device "$device"
start_blktrace "$scratch" "$device"
# btt loses one of two I/Os that are queued at the same sector, so no sector is used twice.
run_fio load "$device" --rw=randrw --iodepth=12 --number_ios=2000 --norandommap=0
kill -TERM "$tracer"
wait "$tracer"
stop_recorder
blkparse --input-directory="$scratch" --input="$device" --dump-binary="$scratch/dump" >blkparse.txt
(cd "$scratch" && btt --input-file=dump) >btt.txt
