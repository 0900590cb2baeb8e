# shellcheck shell=bash
# Takes a number of reads, and maybe a depth. per_read prints the instructions that each costs, and $untraced
# is that with no tracer.
reads=$1 depth=${2:-1}
source ./lib.sh

if ((depth == 1)); then
  new_null_device irqmode=0 size=65536
  engine=psync
else
  # It takes long enough for many to be in flight, and not so long that the CPU is ever idle.
  new_null_device irqmode=2 completion_nsec=100000 size=65536
  engine=libaio
fi
per_read() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --number_ios="$reads" \
    --ioengine=$engine --iodepth="$depth" --norandommap --gtod_reduce=1 --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}

with_blktrace() {
  blktrace --dev="/dev/$device" --output-dir="$scratch" --buffer-size=4096 --num-sub-buffers=8 >/dev/null &
  sleep 5
  by_blktrace=$(($(per_read) - untraced))
  kill -TERM $!
  wait $!
  echo "blktrace: +$by_blktrace"
}

# with_iorec NAME OPTION...: after with_blktrace.
with_iorec() {
  start_recorder "$@" --device "$device" --cpu-budget off
  local added=$(($(per_read) - untraced))
  stop_recorder
  echo "iorec $*: +$added, $(awk "BEGIN {printf \"%.2f\", $added / $by_blktrace}") times blktrace"
  tail -n 1 "$1.log"
}

untraced=$(per_read)
echo "untraced: $untraced"
