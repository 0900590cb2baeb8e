#!/usr/bin/env bash
# A disk goes from 4 ms to 10 ms for eight seconds, under an unchanged load.
source ./stage.sh

new_scsi_disk dev_size_mb=64 ndelay=4000000
start_recorder mildly_slow
start_job database /dev/sda 11 --thinktime=8ms
await_reads sda 150
set_scsi_latency 10
await_jobs
stop_recorder
