#!/usr/bin/env bash
# One incident for each rule, a disk that is removed, and a wall clock that is stepped.
source ./lib.sh

load -a dm-mod dm-delay
new_null_device irqmode=0 memory_backed=1 badblocks=+800-807
new_null_device irqmode=2 completion_nsec=1200000000
new_null_device irqmode=0
new_mapped_device stuck '0 8192 delay /dev/nullb2 0 600000'
new_cgroup limited
echo "$(</sys/block/nullb0/dev) rbps=65536" >"$cgroup_folder/io.max"
read_from() { named "$1" dd if="/dev/$2" of=/dev/null bs=4k count=1 iflag=direct status=none "${@:3}" 2>/dev/null || true; }
has_fired() { grep -q "^iorec: $1.* fired" "$scratch/$recording.log"; }

start_recorder defaults --rotate 1s --snapshot-before 3s --snapshot-after 3s --device nullb0 --device nullb1 --device stuck
read_from early nullb0
sleep 5
fact quiet "$(figure snapshots)"
read_from before nullb0
read_from failing nullb0 skip=100
await has_fired error
read_from after nullb0
sleep 5
read_from late nullb0
for _ in 1 2 3; do read_from failing nullb0 skip=100; done
read_from slow nullb1
await has_fired latency
read_from waiting dm-0 &
await has_fired stuck
stop_recorder

start_recorder chosen --rotate 1s --keep-for 1h --device nullb0 --device nullb1 \
  --snapshot-on none,vfs=1s,throttle=500ms,pressure=30%
in_cgroup "$cgroup_folder" read_from held nullb0 bs=44k
await has_fired throttle
read_from slow nullb1 count=3
await has_fired vfs
await has_fired pressure

read_from first nullb0
await_segments 1
for step in '+2 days' '-5 days'; do
  date --set="$step" >/dev/null
  await_segments 2
done
read_from second nullb0
read_from last nullb1
echo 0 >/sys/kernel/config/nullb/nullb1/power
await_segments 2
read_from third nullb0
stop_recorder
trap - EXIT
