#!/usr/bin/env bash
# Control: fstrim runs on a disk that has room for its discards and a database's reads.
source ./stage.sh

new_disk 3000 discard=1
mount_ext4 nullb0
new_file /srv/table 4
start_recorder harmless_trim
start_job database /srv/table 4 --thinktime=8ms
await_reads nullb0 100
for offset in {0..300..30}; do as fstrim fstrim --offset "${offset}M" --length 30M /srv; done
await_jobs
stop_recorder
