#!/usr/bin/env bash
# A disk goes from 2 ms to 30 ms and back under an unchanged load.
source ./stage.sh

load scsi_debug dev_size_mb=64 delay=0 ndelay=2000000
load sd_mod
await test -b /dev/sda
set_latency() { await eval "echo $1 2>/dev/null >/sys/bus/pseudo/drivers/scsi_debug/ndelay"; }
start_recorder slow_device --device sda
start_job database /dev/sda 9 --thinktime=8ms
await_reads sda 200
set_latency 30000000
sleep 3
set_latency 2000000
await_jobs
stop_recorder
