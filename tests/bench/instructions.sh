#!/usr/bin/env bash
# Runs in a guest whose clock counts instructions. Its one CPU is never idle, so all of a tracer's
# work, in the kernel and out of it, lands in the load's time.
source ./direct_reads.sh 1000000

with_blktrace
cp "$scratch/$device".blktrace.* .
with_iorec rec --probes block
with_iorec lite --detail lite
with_iorec all

# per_call FILE: for reads that the page cache or a character device serves. They last as long as a
# segment, so that each figure has one seal in it.
per_call() {
  fio --name=load --filename="$1" --size=1M --io_size=5G --rw=read --bs=4k --invalidate=0 --gtod_reduce=1 \
    --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}
per_getppid() { perf bench syscall basic --loop 500000 | awk '$2 == "usecs/op" {printf "%d\n", $1 * 1000}'; }
# The cache of a device lasts only while it is open.
exec 3<"/dev/$device"
cached=$(per_call "/dev/$device") other=$(per_call /dev/zero) plain=$(per_getppid)
bpftrace -e 'BEGIN { printf("attached\n") } kprobe:vfs_read { @start[tid] = nsecs }
  kretprobe:vfs_read /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }' >bpftrace.log &
await grep -qs attached bpftrace.log
by_bpftrace=$(($(per_call "/dev/$device") - cached))
kill -TERM $!
wait $!
python3 empty_probes.py sys_enter sys_exit >empty.log &
await grep -qs attached empty.log
echo "getppid with two empty probes: +$(($(per_getppid) - plain))"
kill -TERM $!
wait $! || true
bpftrace -e 'BEGIN { printf("attached\n") } kfunc:__do_sys_getppid {} kretfunc:__do_sys_getppid {}' >fentry.log &
await grep -qs attached fentry.log
echo "getppid with empty fentry and fexit probes of its own: +$(($(per_getppid) - plain))"
kill -TERM $!
wait $!
start_recorder cached --device "$device" --cpu-budget off
added=$(($(per_call "/dev/$device") - cached))
echo "cached read: $cached, with bpftrace +$by_bpftrace, with iorec +$added," \
  "$(awk "BEGIN {printf \"%.2f\", $added / $by_bpftrace}") times bpftrace"
# Linux 6.1 gives probes a quick way to a file only while the process has few descriptors.
added=$(($(per_call "/dev/$device" 200</dev/null) - cached))
echo "cached read by a process with many descriptors: +$added," \
  "$(awk "BEGIN {printf \"%.2f\", $added / $by_bpftrace}") times bpftrace"
echo "getppid: $plain, with iorec +$(($(per_getppid) - plain))"
echo "read of no file: $other, with iorec +$(($(per_call /dev/zero) - other))"
stop_recorder
