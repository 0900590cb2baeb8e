#!/usr/bin/env bash
# A disk beneath a volume with ext4 allows 8 MiB a second. Two services each go from light reads to a deep queue.
source ./stage.sh

new_disk 1000 mbps=8
new_linear_volume data nullb0
mount_ext4 "$device"
new_file /srv/table 4
start_recorder throughput_limit
for service in database search; do
  start_job $service /srv/table 3 --bs=32k --thinktime=30ms --name=peak --stonewall --filename=/srv/table \
    --direct=1 --rw=randread --bs=32k --time_based --runtime=4 "${deep[@]}" --iodepth=8
done
await_jobs
stop_recorder
