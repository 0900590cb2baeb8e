#!/usr/bin/env bash
# A disk could serve 64 requests at once, but nr_requests is 4, and 16 threads want one each.
source ./stage.sh

new_narrow_disk 10000 64
echo 4 >/sys/block/nullb0/queue/nr_requests
take_advice
start_recorder queue_wait --device nullb0
good_time database /dev/nullb0
start_job database /dev/nullb0 4 --numjobs=16 --thread
await_jobs
stop_recorder
