#!/usr/bin/env bash
# A disk beneath a volume goes from 2 ms to 30 ms for six seconds, in segments of two.
source ./stage.sh

load scsi_debug dev_size_mb=64 delay=0 ndelay=2000000
load sd_mod
await test -b /dev/sda
new_linear_volume data sda
set_latency() { await eval "echo $1 2>/dev/null >/sys/bus/pseudo/drivers/scsi_debug/ndelay"; }
start_recorder yesterday --device "$device" --rotate 2s --snapshot-on none
start_job database "/dev/$device" 14 --rw=randrw --thinktime=8ms
await_reads sda 200
set_latency 30000000
sleep 6
set_latency 2000000
await_jobs
stop_recorder
