#!/usr/bin/env bash
# What the recorder costs in real time and memory, at the highest rate that fio reaches.
source ./lib.sh

new_loop 1G
iops() {
  fio --name=load --filename="/dev/$device" --direct=1 --ioengine=libaio --iodepth=32 --rw=randread --bs=4k \
    --norandommap --gtod_reduce=1 --time_based --runtime=3 --minimal | cut -d';' -f8
}
median() { sort -n "$1" | sed -n 3p; }
status() { awk -v field="$1:" '$1 == field {printf "%.0f MiB", $2 / 1024}' "/proc/$recorder/status"; }
cpu_ns() { cut -d' ' -f1 "/proc/$recorder/schedstat"; }

for round in 1 2 3 4 5; do
  iops >>"$scratch/without"
  start_recorder "round$round" --device "$device"
  iops >>"$scratch/with"
  memory="$(status VmRSS) resident under load, $(status VmHWM) at its peak, rings included"
  kill -INT "$recorder"
  wait "$recorder"
done
echo "IOPS, median of 5 interleaved runs: $(median "$scratch/without") without iorec, $(median "$scratch/with") with"
echo "events lost: $(awk '/^recorded/ {lost += $(NF - 1)} END {print lost}' "$scratch"/round*.log)"
echo "memory: $memory"

start_recorder idle --device "$device"
before=$(cpu_ns)
sleep 30
awk "BEGIN {printf \"idle: %.3f%% of a core\n\", ($(cpu_ns) - $before) / 30e9 * 100}"
kill -INT "$recorder"
wait "$recorder"
