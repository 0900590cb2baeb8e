#!/usr/bin/env bash
# Control: a volume slows from 1 ms to 30 ms just as a neighbour begins to write to it.
source ./stage.sh

new_disk 1000
new_delayed_device data nullb0 0 0 0
start_recorder innocent_neighbour --device data
start_job database "/dev/$device" 9 --thinktime=4ms
await_reads "$device" 300
start_job logger "/dev/$device" 3 --rw=write --bs=8k --startdelay=1
sleep 1.5
set_delays data nullb0 30 30 0
await_jobs
stop_recorder
