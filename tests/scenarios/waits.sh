#!/usr/bin/env bash
# Sleeps of known length, with the kernel's delay accounting or bpftrace as their witness.
source ./lib.sh

# read_as NAME DEVICE COUNT: direct reads, one at a time. In a guest, notes their time by delay accounting.
read_as() {
  local pid before pipe=$scratch/$1.pipe
  mkfifo "$pipe"
  # It waits at the pipe once it is loaded. Its parent never reaps it, which keeps its figures in /proc.
  # shellcheck disable=SC2016
  in_background "$1" bash -c '"$@" & echo $! >pid; exec sleep 100' - \
    "$(renamed "$1" dd)" "if=/dev/$2" "of=$pipe" bs=4k "count=$3" iflag=direct status=none
  await test -s pid
  pid=$(<pid)
  await sleeps_in "$pid" 'fifo_open\|wait_for_partner'
  echo "$pid" >"$cgroup_folder/cgroup.procs"
  before=$(ticks_waited "$pid")
  cat "$pipe" >/dev/null
  await grep -q zombie "/proc/$pid/status"
  ! in_guest || fact "$1_ns" $((($(ticks_waited "$pid") - before) * 1000000000 / $(getconf CLK_TCK)))
  kill "$job" && rm pid
  wait "$job" || true
}
ticks_waited() { cut -d' ' -f42 "/proc/$1/stat"; }

new_disk 1000
new_file_system ext4 "$device"
with_files=$device
new_disk 2000
quick=$device
new_disk 20000
slow=$device
new_disk 20000
unselected=$device

if in_guest; then
  echo 1 >/proc/sys/kernel/task_delayacct
  # When Linux 6.12 delays a sleeper's dequeue, it notes the start of the sleep in another task, and
  # its delay accounting then counts from the start of the sleep before.
  features=/sys/kernel/debug/sched/features
  ! grep -q DELAY_DEQUEUE $features || echo NO_DELAY_DEQUEUE >$features
else
  in_background witness unshare --mount --propagation slave \
    sh -c 'mount -t tracefs trace /sys/kernel/tracing; exec "$@"' - bpftrace -e '
    tracepoint:sched:sched_switch /args->prev_comm == "slow" && args->prev_state == 2/ { @since[args->prev_pid] = nsecs; }
    tracepoint:sched:sched_waking /@since[args->pid]/ { @slept = sum(nsecs - @since[args->pid]); delete(@since[args->pid]); }
    interval:ms:100 /!@is_ready/ { @is_ready = 1; printf("ready\n"); }'
  witness=$job
  await grep -q ready witness.log
fi

start_recorder rec --device "$slow" --device "$quick" --device "$with_files" --rotate 1s
new_cgroup slow
fact slow_cgroup "$cgroup"
for device in "$slow" "$unselected"; do
  in_guest || echo "$(<"/sys/block/$device/dev") 10" >"$cgroup_folder/blkio.throttle.read_iops_device"
done
read_as slow "$slow" "$(in_guest && echo 80 || echo 20)"
read_as unselected "$unselected" 4
new_cgroup quick
fact quick_cgroup "$cgroup"
read_as quick "$quick" 600

on_exit wait
on_exit fsfreeze --unfreeze "$folder"
# hold NAME: a write that waits for the file system to be thawed.
hold() {
  : >"$folder/$1"
  fsfreeze --freeze "$folder"
  "$(renamed "$1" dd)" if=/dev/zero "of=$folder/$1" count=1 conv=notrunc,nocreat status=none &
  await sleeps_in $! percpu_rwsem_wait
}
hold thawed
sleep 0.3
named thawer fsfreeze --unfreeze "$folder"
wait $!
hold frozen
sleep 0.3
stop_recorder

if in_guest; then
  start_recorder late
  sleep 0.3
  stop_recorder
else
  kill -INT "$witness" && wait "$witness"
  fact slow_ns "$(sed -n 's/^@slept: //p' witness.log)"
  start_recorder storm --device "$quick" --wait-min 0 --probes block,waits
  in_cgroup "$cgroup_folder" run_fio storm "$quick" --ioengine=psync --rw=randread --numjobs=4 --runtime=2 --time_based
  stop_recorder
fi
