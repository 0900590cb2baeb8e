#!/usr/bin/env bash
# The direct reads of instructions.sh, for a kernel that gets the older probes.
source ./lib.sh

new_null_device irqmode=0 size=65536
per_read() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --number_ios=250000 \
    --norandommap --gtod_reduce=1 --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}
untraced=$(per_read)
echo "untraced: $untraced"

start_blktrace "$scratch" "$device"
echo "blktrace: +$(($(per_read) - untraced))"
kill -TERM "$tracer"
wait "$tracer"

for probes in block block,writeback,vfs,waits; do
  start_recorder "older-$probes" --device "$device" --probes $probes
  echo "iorec --probes $probes: +$(($(per_read) - untraced))"
  stop_recorder
done
