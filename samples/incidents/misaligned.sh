#!/usr/bin/env bash
# A database moves to a partition that starts at sector 63 of a disk whose physical blocks are 4 KiB.
source ./stage.sh

load scsi_debug dev_size_mb=64 physblk_exp=3 delay=0 ndelay=2000000
load sd_mod
await test -b /dev/sda
addpart /dev/sda 1 63 65536
start_recorder misaligned --device sda
good_time database /dev/sda --rw=randwrite
start_job database /dev/sda1 2 --rw=randwrite
await_jobs
stop_recorder
