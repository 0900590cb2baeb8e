#!/usr/bin/env bash
# A disk drops one command. The driver aborts it after 3 s, and sends it again.
source ./stage.sh

new_scsi_disk dev_size_mb=64 ndelay=2000000
echo 3 >/sys/block/sda/device/timeout
settings=/sys/bus/pseudo/drivers/scsi_debug
start_recorder driver_timeout
start_job database /dev/sda 6 --thinktime=8ms --numjobs=2 --thread
await_reads sda 100
echo 4 >$settings/opts
echo 50 >$settings/every_nth
sleep 0.7
echo 0 >$settings/opts
await_jobs
stop_recorder
