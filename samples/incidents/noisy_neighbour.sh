#!/usr/bin/env bash
# A database reads lightly. For three seconds a backup keeps 32 large reads queued on the same disk.
source ./stage.sh

new_narrow_disk 2000 2
take_advice
start_recorder noisy_neighbour --device nullb0
start_job database /dev/nullb0 9 --thinktime=8ms
start_job backup /dev/nullb0 3 "${deep[@]}" --bs=64k --startdelay=3
await_jobs
stop_recorder
