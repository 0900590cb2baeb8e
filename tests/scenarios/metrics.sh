#!/usr/bin/env bash
# A recorder that serves metrics while fio runs and a file system is frozen. On the running kernel
# Prometheus scrapes it. In a guest a volume also fails, and then holds an I/O.
source ./lib.sh

# scrape NAME: into NAME.prom, once all that has happened so far is counted.
scrape() { await is_counted "$1" "$EPOCHREALTIME"; }
is_counted() {
  curl --silent --show-error --fail --noproxy '*' --output "$1.prom" "http://$address/metrics" &&
    awk -v now="$2" '$1 == "iorec_metrics_timestamp_seconds" { exit $2 <= now }' "$1.prom"
}

new_disk 1000
new_file_system ext4 "$device"
devices=(--device "$device")
new_disk 1000
raw=$device
devices+=(--device "$raw")
fact raw "$raw"
if in_guest; then
  ip link set lo up
  load dm_mod
  new_disk 1000
  new_mapped_device half-bad "0 8 linear /dev/$device 0"$'\n8 8 error'
  devices+=(--device "$device")
  fact volume "$device"
fi

echo 'metrics = "127.0.0.1:0"' >iorec.toml
# With a row for every call, a busy segment's piece keeps only some of the sleeps.
start_recorder rec "${devices[@]}" --config iorec.toml --rotate 1s --vfs-min 0 --wait-min 100us \
  --upload "file://$scratch/uploads"
address=$(sed -n 's|^serving metrics at http://\(.*\)/metrics$|\1|p' "$scratch/rec.log")

if ! in_guest; then
  cat >prometheus.yml <<EOF
scrape_configs:
  - { job_name: iorec, scrape_interval: 500ms, static_configs: [{ targets: ["$address"] }] }
EOF
  in_background prometheus prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb --web.listen-address=127.0.0.1:0
  prometheus=$job
  await grep -q 'Server is ready' prometheus.log
  server=http://$(sed -n 's/.*msg="Listening on" address=//p' prometheus.log)
  holds() { [[ $(promtool query instant "$server" "$1") == *'=>'* ]]; }
  await holds iorec_up
fi

# A client that never finishes its request.
exec {silent}<>"/dev/tcp/${address/://}"
printf 'GET /met' >&"$silent"

run_fio reads "$raw" --rw=randread --ioengine=psync --numjobs=4 --number_ios="$(in_guest && echo 100 || echo 15000)"
scrape after_reads
run_fio writes "$raw" --rw=randwrite --iodepth=8 --bsrange=4k-64k --number_ios=200 --end_fsync=1
settle

on_exit wait
on_exit fsfreeze --unfreeze "$folder"
# hold: a write that waits for the file system to be thawed.
hold() {
  dd if=/dev/zero "of=$folder/file" bs=4k count=20 oflag=sync status=none
  fsfreeze --freeze "$folder"
  dd if=/dev/zero "of=$folder/file" count=1 conv=notrunc,nocreat status=none &
  await grep -qs percpu_rwsem_wait "/proc/$!/wchan"
}
hold
sleep 0.3
fsfreeze --unfreeze "$folder"
wait $!
# It stays frozen, so that it has no I/O after the last scrape.
hold
if in_guest; then
  for _ in 1 2 3; do outcome failed_read dd "if=/dev/$device" of=/dev/null bs=4k skip=1 count=1 iflag=direct; done
  dmsetup suspend --noudevsync --nolockfs half-bad
  on_exit dmsetup resume --noudevsync half-bad
  dd "if=/dev/$device" of=/dev/null bs=4k count=1 iflag=direct status=none &
  await grep -q '^State:.D' "/proc/$!/status"
fi
sleep 1
# The write that is held is a stall.
has_fired() { scrape last && grep -q '^iorec_rules_fired_total [1-9]' last.prom; }
await has_fired
outcome status ./iorec status --out "$scratch/rec" --format prometheus

if ! in_guest; then
  await holds "iorec_metrics_timestamp_seconds > $EPOCHREALTIME"
  fact scraped_until "$EPOCHREALTIME"
  kill "$prometheus" && wait "$prometheus"
  other=(./iorec record --device "$raw" --out "$scratch/other")
  outcome taken "${other[@]}" --metrics "$address" --duration 1s
  outcome no_host "${other[@]}" --metrics :7448 --duration 1s
  # shellcheck disable=SC2016
  count_listeners=(sh -c 'echo "listeners: $(ss -Hltnp | grep -c "pid=$PPID,"), inherited: $(ss -Hltnp | grep -c "pid=$$,")"')
  outcome off "${other[@]}" -- "${count_listeners[@]}"
  outcome on "${other[@]}" --metrics 127.0.0.1:0 -- "${count_listeners[@]}"
fi
stop_recorder
