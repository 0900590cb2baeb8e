#!/usr/bin/env bash
# The recorder's memory with default settings while each of 1,000 cgroups reads a device of its own.
source ./lib.sh

readonly COUNT=1000
load null_blk nr_devices=$COUNT irqmode=0 hw_queue_depth=4
echo +io >/sys/fs/cgroup/cgroup.subtree_control
mapfile -t numbers < <(seq 0 $((COUNT - 1)))
mkdir "${numbers[@]/#//sys/fs/cgroup/crowd-}"
start_recorder crowd
for number in "${numbers[@]}"; do
  echo $$ >"/sys/fs/cgroup/crowd-$number/cgroup.procs"
  read -r -n 1 <"/dev/nullb$number" -d '' || true
done
await_segments 2
echo "memory: $(recorder_memory)"
stop_recorder
tail -n 1 crowd.log
