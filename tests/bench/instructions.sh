#!/usr/bin/env bash
# Runs in a guest whose clock counts instructions. Its one CPU is never idle, so all of a tracer's
# work, in the kernel and out of it, lands in the load's time.
source ./lib.sh

new_null_device irqmode=0 size=65536
per_read() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --number_ios=1000000 \
    --norandommap --gtod_reduce=1 --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}
untraced=$(per_read)
echo "untraced: $untraced"

blktrace --dev="/dev/$device" --output-dir="$scratch" --buffer-size=4096 --num-sub-buffers=8 >/dev/null &
sleep 5
by_blktrace=$(($(per_read) - untraced))
kill -TERM $!
wait $!
cp "$scratch/$device".blktrace.* .
echo "blktrace: +$by_blktrace"

start_recorder rec --device "$device"
by_iorec=$(($(per_read) - untraced))
stop_recorder
echo "iorec: +$by_iorec, $(awk "BEGIN {printf \"%.2f\", $by_iorec / $by_blktrace}") times blktrace"
tail -n 1 rec.log
