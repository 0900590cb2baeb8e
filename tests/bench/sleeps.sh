#!/usr/bin/env bash
# What recording waits adds to a read that sleeps, and to a context switch outside I/O. It runs as
# instructions.sh does. A loop device's worker keeps the one CPU busy while the reader sleeps.
source ./lib.sh

new_loop 64M
measure() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --io_size=200M --norandommap \
    --gtod_reduce=1 --minimal | awk -F';' '{printf "%d ", 1e9 / $8}'
  # Each of its rounds is two switches, two reads and two writes.
  perf bench sched pipe --loop 50000 | awk '$2 == "usecs/op" {printf "%d\n", $1 * 500}'
}
# A first run would count the time that its programs take to load.
measure >/dev/null
start_recorder without --device "$device" --probes block,writeback,vfs
read -r sleeping switching < <(measure)
stop_recorder
start_recorder with --device "$device"
read -r with_sleeping with_switching < <(measure)
stop_recorder
echo "waits add to a read that sleeps: +$((with_sleeping - sleeping)), to a context switch: +$((with_switching - switching))"
