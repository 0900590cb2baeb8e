#!/usr/bin/env bash
# What the recorder costs in real time and memory, at the highest rate that fio reaches.
source ./lib.sh

new_loop 1G
iops() {
  fio --name=load --filename="/dev/$device" --direct=1 --ioengine=libaio --iodepth=32 --rw=randread --bs=4k \
    --norandommap --gtod_reduce=1 --time_based --runtime="${1:-2}" --minimal | cut -d';' -f8
}
median() { sort -n | awk '{all[NR] = $1} END {print all[(NR + 1) / 2]}'; }
cpu_ns() { cut -d' ' -f1 "/proc/$recorder/schedstat"; }

# with_recorder NAME OPTION...: adds a run to the file of that name. With $lead, that follows so many seconds of the load.
with_recorder() {
  start_recorder "$1$round" --device "$device" "${@:2}"
  [[ -z ${lead:-} ]] || iops "$lead" >/dev/null
  iops >>"$scratch/$1"
  [[ $1 != round ]] || memory=$(recorder_memory)
  kill -INT "$recorder"
  wait "$recorder"
}

for round in {1..9}; do
  iops >>"$scratch/untraced"
  with_recorder round --cpu-budget off
  with_recorder block --cpu-budget off --probes block
  with_recorder lite --cpu-budget off --detail lite
  in_background "empty$round" python3 empty_probes.py sys_{enter,exit} block_{bio_queue,getrq,rq_issue,rq_complete}
  await grep -qs attached "empty$round.log"
  iops >>"$scratch/empty"
  kill "$job"
  ((round > 3)) || lead=30 with_recorder budgeted
done
echo "IOPS untraced: $(median <"$scratch/untraced"). Lost, against the untraced run of the same round, as median and range:"
while read -r name setting; do
  lost=$(paste "$scratch"/{untraced,"$name"} | awk 'NF == 2 {printf "%.0f\n", 100 - 100 * $2 / $1}' | sort -n)
  echo "  $setting: $(median <<<"$lost")% ($(head -n 1 <<<"$lost") to $(tail -n 1 <<<"$lost"))"
done <<'SETTINGS'
round all probes, with no budget
block --probes block
lite --detail lite
budgeted the defaults, after 30 s of the load
empty empty probes at the six tracepoints that each read passes
SETTINGS
echo "events lost: $(awk '/^recorded/ {lost += $(NF - 1)} END {print lost}' "$scratch"/round*.log)"
for round in {1..9}; do
  if compgen -G "$scratch/round$round/*/*.loss.parquet" >/dev/null; then
    ./ioquery sql "$scratch/round$round" 'SELECT source, kind, sum(events) AS events FROM loss GROUP BY ALL' 2>/dev/null
  fi
done
echo "memory: $memory"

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
