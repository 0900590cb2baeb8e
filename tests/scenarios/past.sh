#!/usr/bin/env bash
# A ring that holds little of a load, a target that gets only the thinned past, and commands that are told of snapshots.
source ./lib.sh

new_loop 256M
mkdir "$scratch/target"
# shellcheck disable=SC2016 # The recorder's shell expands them.
start_recorder past --device "$device" --rotate 500ms --keep-for 1s --keep-thinned-for 1h \
  --upload "file://$scratch/target" --upload-only-thinned --snapshot-on none \
  --on-snapshot 'cat >alert.json && ./ioquery diagnose "$IOREC_SNAPSHOT" --format json >.diagnosis && mv .diagnosis diagnosis.json'
run_fio load "$device" --rw=randrw --iodepth=4 --rate_iops=2000 --time_based --runtime=5
# shellcheck disable=SC2016 # It must stay text.
./iorec snapshot --out "$scratch/past" --note '$(touch injected) "now"'
await test -s diagnosis.json
stop_recorder
cp -r "$scratch/target" .

start_recorder stuck_command --device "$device" --rotate 200ms --on-snapshot 'touch started && sleep 15'
start_load --rate_iops=2000
await_segments 1
./iorec snapshot --out "$scratch/stuck_command"
await test -e started
await_segments 5
./iorec snapshot --out "$scratch/stuck_command"
stop_recorder
