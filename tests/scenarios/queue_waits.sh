#!/usr/bin/env bash
# Submitters that wait for a tag, for wbt and for iocost, on disks of a known speed.
source ./lib.sh

new_null_device irqmode=2 completion_nsec=60000000 hw_queue_depth=2
echo none >/sys/block/nullb0/queue/scheduler
new_null_device irqmode=2 completion_nsec=20000000 hw_queue_depth=64
echo none >/sys/block/nullb1/queue/scheduler
echo 64 >/sys/block/nullb1/queue/max_sectors_kb
echo 2000 >/sys/block/nullb1/queue/wbt_lat_usec
new_null_device irqmode=0
new_cgroup weighed
number=$(</sys/block/nullb2/dev)
echo "$number ctrl=user rbps=100000000 rseqiops=25 rrandiops=25 wbps=100000000 wseqiops=25 wrandiops=25" \
  >/sys/fs/cgroup/io.cost.model
echo "$number enable=1 ctrl=user min=100 max=100" >/sys/fs/cgroup/io.cost.qos

start_recorder rec --rotate 500ms
run_fio tags nullb0 --rw=randread --iodepth=16 --number_ios=100
fio --name=wbt --filename=/dev/nullb1 --rw=randwrite --bs=4k --number_ios=400 --end_fsync=1 --output=/dev/null
in_cgroup "$cgroup_folder" run_fio iocost nullb2 --rw=randread --ioengine=psync --number_ios=100
stop_recorder
