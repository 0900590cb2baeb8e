#!/usr/bin/env bash
# What the recorder costs in real time and memory, at the highest rate that fio reaches.
source ./lib.sh

new_loop 1G
iops() {
  fio --name=load --filename="/dev/$device" --direct=1 --ioengine=libaio --iodepth=32 --rw=randread --bs=4k \
    --norandommap --gtod_reduce=1 --time_based --runtime=3 --minimal | cut -d';' -f8
}
median() { sort -n "$1" | sed -n 3p; }
cpu_ns() { cut -d' ' -f1 "/proc/$recorder/schedstat"; }

for round in 1 2 3 4 5; do
  iops >>"$scratch/without"
  start_recorder "round$round" --device "$device" --cpu-budget off
  iops >>"$scratch/with"
  memory=$(recorder_memory)
  kill -INT "$recorder"
  wait "$recorder"
done
echo "IOPS, median of 5 interleaved runs: $(median "$scratch/without") without iorec, $(median "$scratch/with") with"
awk "BEGIN {printf \"IOPS lost: %.0f%%\n\", 100 - 100 * $(median "$scratch/with") / $(median "$scratch/without")}"
echo "events lost: $(awk '/^recorded/ {lost += $(NF - 1)} END {print lost}' "$scratch"/round*.log)"
for round in 1 2 3 4 5; do
  if compgen -G "$scratch/round$round/*/*.loss.parquet" >/dev/null; then
    ./ioquery sql "$scratch/round$round" 'SELECT source, kind, sum(events) AS events FROM loss GROUP BY ALL' 2>/dev/null
  fi
done
echo "memory: $memory"

for setting in '--probes block' '--detail lite'; do
  rm "$scratch"/with{,out}
  for round in 1 2 3 4 5; do
    iops >>"$scratch/without"
    # shellcheck disable=SC2086
    start_recorder "${setting#* }$round" --device "$device" --cpu-budget off $setting
    iops >>"$scratch/with"
    kill -INT "$recorder"
    wait "$recorder"
  done
  echo "the same with $setting: $(median "$scratch/without") without iorec, $(median "$scratch/with") with"
done

# The kernel times its BPF programs for as long as this descriptor is open.
start_recorder timed --device "$device" --cpu-budget off
in_background timing python3 -c 'import ctypes, signal; ctypes.CDLL(None).syscall(321, 32, bytes(4), 4); signal.pause()'
await eval "ls -l /proc/$job/fd | grep -q bpf-stats"
reads=$(awk '{print $1}' "/sys/block/$device/stat")
iops >/dev/null
reads=$(($(awk '{print $1}' "/sys/block/$device/stat") - reads))
recorder_descriptors | awk -v reads=$reads '$1 == "run_time_ns:" {ns += $2} END {printf "probes: %.0f ns for each read\n", ns / reads}'
kill "$job"
kill -INT "$recorder"
wait "$recorder"

start_recorder idle --device "$device"
before=$(cpu_ns)
sleep 30
awk "BEGIN {printf \"idle: %.3f%% of a core\n\", ($(cpu_ns) - $before) / 30e9 * 100}"
kill -INT "$recorder"
wait "$recorder"
