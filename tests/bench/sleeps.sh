#!/usr/bin/env bash
# What recording waits adds to a read that sleeps, and to a context switch outside I/O. It runs as
# instructions.sh does. A loop device's worker keeps the one CPU busy while the reader sleeps.
source ./lib.sh

new_loop 64M
per_read() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --io_size=200M --norandommap \
    --gtod_reduce=1 --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}
# Two processes that take turns, and wake nobody. They go on for several of the recorder's seconds.
per_switch() {
  python3 -c 'import os, resource, time
child = os.fork()
start = time.monotonic_ns()
for _ in range(500_000):
    os.sched_yield()
if child:
    print((time.monotonic_ns() - start) // (2 * resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw))
    os.wait()'
}
# Each of its rounds is two switches and two wake-ups.
per_waking() { perf bench sched pipe --loop 50000 | awk '$2 == "usecs/op" {printf "%d\n", $1 * 500}'; }

# A single run would count the time that its programs take to load, or what the recorder does just once.
typical() { for _ in 1 2 3; do "$1"; done | sort -n | sed -n 2p; }

switching=$(typical per_switch) waking=$(typical per_waking)
# Without file operations, so that the system calls cost what they did.
start_recorder switches --device "$device" --probes block,writeback,waits --cpu-budget off
echo "context switch: +$(($(typical per_switch) - switching))," \
  "and with a wake-up through a pipe: +$(($(typical per_waking) - waking))"
stop_recorder

start_recorder without --device "$device" --probes block,writeback,vfs --cpu-budget off
sleeping=$(typical per_read)
stop_recorder
start_recorder with --device "$device" --cpu-budget off
echo "waits add to a read that sleeps: +$(($(typical per_read) - sleeping))"
stop_recorder
