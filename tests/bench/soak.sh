#!/usr/bin/env bash
# Half an hour of load while processes, cgroups and files come and go, with uploads and snapshots.
# It fails if the ring passes its bound, or if memory grows or reaches 100 MiB.
source ./lib.sh

readonly MINUTES=${MINUTES:-30} KEEP=$((64 << 20))
new_loop 1G
new_file_system xfs "$device"
dd if=/dev/zero of="$folder/table" bs=1M count=256 oflag=direct status=none
head --bytes=100000 /dev/zero >"$scratch/source"
new_cgroup soak

# Each round has a cgroup and a process of its own, and writes 25 new files.
churn() {
  local round=0
  until [[ -e $scratch/stop ]]; do
    mkdir "$cgroup_folder/job-$((++round)).scope" "$folder/$round"
    in_cgroup "$cgroup_folder/job-$round.scope" split --bytes=4000 "$scratch/source" "$folder/$round/part-"
    rmdir "$cgroup_folder/job-$round.scope"
    ((round % 20)) || sync --file-system "$folder"
    rm -rf "${folder:?}/$((round - 30))"
    sleep 0.03
  done
  echo "$round" >rounds
}
in_background collector ./iorec collect --listen 127.0.0.1:0 --out "$scratch/collected" --keep 64M
await grep -q '^collecting' collector.log
start_recorder rec --device "$device" --keep $KEEP --upload "$(grep -o 'http://[^ ]*' collector.log)"
in_background load fio --name=load --filename="$folder/table" --direct=1 --ioengine=libaio --rw=randrw --iodepth=8 \
  --rate_iops=5000 --time_based --runtime="${MINUTES}m" --thread --output=/dev/null
load=$job
churn &
churner=$!
on_exit "touch $scratch/stop; wait $churner"

while kill -0 "$load" 2>/dev/null; do
  sleep 2
  ring=$(du --summarize --block-size=1 --exclude=snapshots "$scratch/rec" 2>/dev/null | cut -f1) || true
  echo "$SECONDS $ring $(awk '$1 == "VmRSS:" {print $2}' "/proc/$recorder/status")" >>samples
  ((SECONDS % 120 > 1)) || ./iorec snapshot --out "$scratch/rec" --last 1m >/dev/null 2>&1
done
touch "$scratch/stop"
wait "$churner"
./iorec status --out "$scratch/rec"
echo "cgroups and processes: $(<rounds); files: $((25 * $(<rounds)))"
awk -v keep=$KEEP -v seconds=$((MINUTES * 60)) -v peak="$(awk '$1 == "VmHWM:" {print $2}' "/proc/$recorder/status")" '
  { third = int(3 * $1 / seconds); if (third > 2) third = 2; if ($3 > most[third]) most[third] = $3; if ($2 > ring) ring = $2 }
  END {
    printf "ring at most: %.1f of %d MiB\n", ring / 2^20, keep / 2^20
    printf "resident in each third, at most: %.1f, %.1f, %.1f MiB; peak %.1f MiB\n", most[0] / 1024, most[1] / 1024, most[2] / 1024, peak / 1024
    exit ring > keep || peak >= 102400 || most[2] > 1.05 * most[1]
  }' samples
