#!/usr/bin/env bash
# Bytes on disk for each read, all files counted, on a device so large that its sectors are dear.
source ./lib.sh

reads=1000000
new_loop 1T
for scheduler in none mq-deadline; do
  echo $scheduler >"/sys/block/$device/queue/scheduler"
  for shape in '1 1' '1 32' '4 32'; do
    read -r count depth <<<"$shape"
    start_recorder "size-$scheduler-$count-$depth" --device "$device" --cpu-budget off
    run_fio load "$device" --rw=randread --numjobs="$count" --iodepth="$depth" --number_ios=$((reads / count))
    stop_recorder
    cat "$recording"/*/*.parquet | wc -c |
      awk -v name="$scheduler, $count at depth $depth" -v reads=$reads '{printf "%s: %.1f\n", name, $1 / reads}'
  done
done
