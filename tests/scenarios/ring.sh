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

# On an idle disk the ring stays too small to give way, so a file system that is full stays full.
new_loop 1M
rm -r "$scratch/small/full"
start_recorder small/kept --device "$device" --keep 1G --rotate 1h
cp "$scratch/$recording.log" oversized.log
fact oversized_limits $(($(figure ring_limit_bytes) + $(figure snapshot_limit_bytes)))
./iorec snapshot --out "$scratch/$recording" >/dev/null
find "$scratch/$recording/snapshots" | sort >snapshots-before
cat /dev/zero >"$scratch/small/other" 2>/dev/null || true
for _ in {1..53}; do outcome no_room ./iorec snapshot --out "$scratch/$recording"; done
find "$scratch/$recording/snapshots" | sort >snapshots-after
rm "$scratch/small/other"
kill "$recorder"
wait "$recorder"

# The collector's files are synthetic.
in_background collector ./iorec collect --listen 127.0.0.1:0 --out "$scratch/small/collected"
await grep -q '^collecting' collector.log
# put NUMBER KIBIBYTES MAGIC: prints the status, and the numbers of the files that are then kept.
put() {
  { printf %s "$3" && head --bytes=$(($2 * 1024 - 8)) /dev/zero && printf %s "$3"; } >"$scratch/body"
  curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}:' --upload-file "$scratch/body" \
    "$(grep -o 'http://[^ ]*' collector.log)/v1/host/20261225T06000$1.000Z_20261225T06000$1.500Z_run_0000000$1.segment.parquet"
  find "$scratch/small/collected" -name '*.parquet' | sed -E 's/.*(.)\.segment.*/\1/' | sort | tr -d '\n'
}
for number in 1 2 3; do put $number 64 PAR1 >/dev/null; done
cat /dev/zero >"$scratch/small/other" 2>/dev/null || true
fact too_large "$(put 4 1024 PAR1)"
fact not_parquet "$(put 4 32 JUNK)"
fact repeated "$(put 3 64 PAR1)"
fact new "$(put 4 32 PAR1)"
kill "$job"
wait "$job"
