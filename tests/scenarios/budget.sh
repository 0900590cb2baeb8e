#!/usr/bin/env bash
# A storm that passes --cpu-budget and a calm after it, with merges, flushes and a volume.
# A writer goes on through every step.
source ./lib.sh

new_disk 2000
disk=$device percent=0.15
echo mq-deadline >"/sys/block/$disk/queue/scheduler"
load dm-mod
new_mapped_device volume "0 262144 linear /dev/$disk 0"
fact disk "$disk"
counters before "$disk"
# The budget is a share of all CPUs, and the load is the same on any host.
start_recorder rec --device "$device" --cpu-budget "$(awk "BEGIN {print 2 * $percent / $(getconf _NPROCESSORS_ONLN)}")"

# start_fio NAME OPTION...: in a cgroup of that name, until it is told to stop.
start_fio() {
  new_cgroup "$1"
  fact "$1" "$cgroup"
  in_cgroup "$cgroup_folder" run_fio "$1" "$device" --size=64M --time_based --runtime=10m --thread \
    --trigger-file="$scratch/stop-$1" "${@:2}" &
  on_exit "touch $scratch/stop-$1; wait $!"
}
has_said() { grep -q "$1" "$scratch/rec.log"; }

start_fio writer --rw=randwrite --ioengine=psync --fsync=4 --rate_iops=20
writer=$!
start_fio reader --rw=read --bssplit=4k/70:8k/30 --rw_sequencer=sequential --rw=randread:3 --iodepth=64 --iodepth_batch=6
reader=$!
await has_said 'only whole requests'
await has reduced -eq 1
sleep 3
touch "$scratch/stop-reader"
wait "$reader"
await has_said 'all that was asked for again'
dd if="/dev/$device" of=/dev/null iflag=direct bs=4k count=10 status=none
touch "$scratch/stop-writer"
wait "$writer"
stop_recorder
counters after "$disk"
