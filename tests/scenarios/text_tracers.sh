# shellcheck shell=bash
# Tracers that write text, and a load for them. They trace the whole system, so they are for guests only.
source ./lib.sh

load dm-mod
tracing=/sys/kernel/debug/tracing

# new_instance NAME [FILE=VALUE...]: an ftrace buffer of its own, which takes every block event.
new_instance() {
  local folder=$tracing/instances/$1 setting
  mkdir "$folder"
  for setting in "${@:2}" events/block/enable=1; do echo "${setting#*=}" >"$folder/${setting%%=*}"; done
}

stop_instances() { for name in "$@"; do echo 0 >"$tracing/instances/$name/tracing_on"; done; }

# start_perf OPTION...: sets $perf to its process id. It writes $scratch/perf.data.
start_perf() {
  mkfifo "$scratch"/{control,done}
  perf record --all-cpus --event 'block:*' --no-buildid --no-bpf-event --synth=task --output "$scratch/perf.data" \
    --delay=-1 --control "fifo:$scratch/control,$scratch/done" "$@" 2>>perf.log &
  perf=$!
  echo enable >"$scratch/control"
  read -r _ <"$scratch/done"
}

stop_perf() {
  kill -TERM "$perf"
  wait "$perf" || true
  rm "$scratch"/{control,done}
}

# nullb0, with a write cache and a scheduler, and the volume dm-0 on its second half.
new_mixed_disk() {
  new_null_device irqmode=2 completion_nsec=3000000 memory_backed=1 cache_size=16 size=128
  echo mq-deadline >/sys/block/nullb0/queue/scheduler
  echo 64 >/sys/block/nullb0/queue/max_sectors_kb
  new_mapped_device half '0 131072 linear /dev/nullb0 131072'
}

# Reads, merges, splits, flushes and I/O through the volume.
mixed_load() {
  local common=(--direct=1 --ioengine=libaio --bs=4k --size=32M --filename=/dev/nullb0 --group_reporting)
  named 'my reader-1 x' fio "${common[@]}" --name=reader --rw=randread --number_ios=40 --iodepth=2 \
    --output-format=json --output=reader.json
  named writer fio "${common[@]}" --output=/dev/null \
    --name=merged --rw=write --number_ios=32 --iodepth=16 --iodepth_batch_submit=16 --iodepth_batch_complete_min=16 \
    --name=split --stonewall --rw=read --bs=256k --number_ios=3 \
    --name=volume --stonewall --rw=randrw --number_ios=10 --filename=/dev/dm-0
  dd if=/dev/zero of=/dev/nullb0 bs=8k seek=1 count=1 oflag=direct conv=fsync status=none
  dd if=/dev/zero of=/dev/nullb0 bs=16k seek=2 count=1 oflag=direct,dsync status=none
}
