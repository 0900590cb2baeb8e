#!/usr/bin/env bash
# A disk could serve 64 requests at once, but BFQ gives it to one of four services at a time.
source ./stage.sh

new_disk 4000
load bfq
echo bfq >/sys/block/nullb0/queue/scheduler
for setting in strict_guarantees=1 low_latency=0 timeout_sync=10; do
  echo "${setting#*=}" >"/sys/block/nullb0/queue/iosched/${setting%=*}"
done
take_advice
start_recorder idling_scheduler --device nullb0
good_time database /dev/nullb0
for service in database search mail archive; do start_job $service /dev/nullb0 4; done
await_jobs
stop_recorder
