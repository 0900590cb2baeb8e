#!/usr/bin/env bash
# The direct reads of instructions.sh, for a kernel that gets the older probes.
source ./direct_reads.sh 250000

start_blktrace "$scratch" "$device"
echo "blktrace: +$(($(per_read) - untraced))"
kill -TERM "$tracer"
wait "$tracer"

for probes in block block,writeback,vfs,waits; do
  start_recorder "older-$probes" --device "$device" --probes $probes --cpu-budget off
  echo "iorec --probes $probes: +$(($(per_read) - untraced))"
  stop_recorder
done
