#!/usr/bin/env bash
# --detail lite under merges, flushes and FUA writes, for two cgroups and across segments.
source ./lib.sh

new_loop 256M
echo mq-deadline >"/sys/block/$device/queue/scheduler"
counters before "$device"
start_recorder rec --device "$device" --detail lite --rotate 100ms --snapshot-on none,latency=1us
new_cgroup reader
fact reader "$cgroup"
in_cgroup "$cgroup_folder" run_fio reads "$device" --rw=read --iodepth=32 --iodepth_batch=8 --number_ios=4000
new_cgroup writer
fact writer "$cgroup"
in_cgroup "$cgroup_folder" run_fio writes "$device" --rw=randwrite --ioengine=psync --fsync=4 --sync=dsync --number_ios=100
stop_recorder
counters after "$device"
outcome with_vfs ./iorec record --device "$device" --out "$scratch/refused" --detail lite --probes block,vfs --duration 1s
