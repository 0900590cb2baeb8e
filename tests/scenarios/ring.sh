#!/usr/bin/env bash
# The ring under load: its bounds, queries while it turns, kills, and a folder that fills or goes.
source ./lib.sh
# No check of this scenario needs every completion, so a withheld one must excuse no failure.
unset WITNESS

new_loop 256M
start_load --rate_iops=30000

start_recorder bounded --device "$device" --keep 2M --rotate 5s
in_background follow ./ioquery events "$scratch/bounded" --follow --format csv --comm marker
await has segments_total -ge 1
for _ in {1..12}; do
  ./ioquery sql "$scratch/bounded" 'SELECT count(*) FROM io' --format csv 2>/dev/null | tail -n 1 >>counts
  du --summarize --block-size=1 "$scratch/bounded" 2>/dev/null | cut -f1 >>sizes || true
done
named marker dd if="/dev/$device" of=/dev/null bs=4k count=3 iflag=direct status=none
has_followed() { [[ $(grep -c ',Q,' follow.log) == 3 ]]; }
await has_followed
kill "$job"
await has written_bytes_total -ge 6000000
./iorec status --out "$scratch/bounded" --format json >status.json
stop_recorder

start_recorder aged --device "$device" --keep-for 1s --rotate 200ms
await_segments 12
stop_recorder

for _ in {1..8}; do
  start_recorder killed --device "$device" --rotate 100ms
  await has segments_total -ge 1
  sleep "0.$((RANDOM % 3))$((RANDOM % 100))"
  kill -KILL "$recorder"
  wait "$recorder" 2>/dev/null || true
  rm "$scratch/killed.log"
done
start_recorder killed --device "$device"
stop_recorder

mkdir "$scratch/small"
mount -t tmpfs -o size=4M small "$scratch/small"
on_exit umount "$scratch/small"
recording=small/full
in_background "$scratch/small-full" ./iorec record --device "$device" --out "$scratch/$recording" --rotate 200ms --keep 3M
recorder=$job
await has segments_total -ge 2
# The other file takes whatever the ring gives up.
fill() { ! cat /dev/zero >>"$scratch/small/other" 2>/dev/null && has write_failing -eq 1; }
await fill
rm "$scratch/small/other"
await_segments 2
kill "$recorder"
wait "$recorder"
cp -r "$scratch/small/full" .

start_recorder vanished --device "$device" --rotate 200ms
await_segments 2
mv "$scratch/vanished" "$scratch/elsewhere"
await has lost_events_total -gt 0
await_segments 2
stop_recorder
