#!/usr/bin/env bash
# The program behind a FUSE mount answers only now and then, and a mailer's calls wait for it.
source ./stage.sh

load fuse
mount -t tmpfs export /mnt
in_background bindfs bindfs -f /mnt /srv
await mountpoint -q /srv
start_recorder fuse_slow
start_job mailer /srv/log 7 "${commits[@]}" --thinktime=20ms
await test -s /mnt/log
learn_normal
for _ in {1..10}; do
  kill -STOP "$job"
  sleep 0.2
  kill -CONT "$job"
  sleep 0.05
done
await_jobs
stop_recorder
