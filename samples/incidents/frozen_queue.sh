#!/usr/bin/env bash
# A tuning daemon keeps changing a disk's scheduler, and each change freezes the queue under a database.
source ./stage.sh

new_disk 2000
start_recorder frozen_queue
start_job database /dev/nullb0 7 --thinktime=8ms
await_reads nullb0 150
as tuner bash -c 'while ((SECONDS < 3)); do
  echo mq-deadline >/sys/block/nullb0/queue/scheduler
  echo none >/sys/block/nullb0/queue/scheduler
done'
await_jobs
stop_recorder
