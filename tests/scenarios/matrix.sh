#!/usr/bin/env bash
# A little of each probe family: direct I/O, a write that the flusher sends, a failed one, and two waits.
source ./lib.sh

new_disk 1000
new_file_system ext4 "$device"
with_files=$device
new_disk 20000
slow=$device
new_null_device irqmode=0
echo +0-7 >"/sys/kernel/config/nullb/$device/badblocks"
failing=$device
new_cgroup writer
fact cgroup "$cgroup"
new_null_device irqmode=0

start_recorder rec --vfs-min 0 --device "$device" --device "$slow" --device "$with_files" --device "$failing"
fact capabilities "$(awk '$1 == "CapEff:" {print $2}' "/proc/$recorder/status")"
run_fio load "$device" --ioengine=psync --rw=randrw --bsrange=4k-128k --numjobs=2 --number_ios=500 --io_size=8G
named failer dd "if=/dev/$failing" of=/dev/null bs=4k count=1 iflag=direct status=none 2>/dev/null || true
named sleeper dd "if=/dev/$slow" of=/dev/null bs=4k count=10 iflag=direct status=none
in_cgroup "$cgroup_folder" named writer dd if=/dev/zero "of=$folder/data" bs=64k count=16 status=none

on_exit fsfreeze --unfreeze "$folder"
fsfreeze --freeze "$folder"
"$(renamed held mkdir)" "$folder/later" &
await sleeps_in $! percpu_rwsem_wait
sleep 0.2
named thawer fsfreeze --unfreeze "$folder"
wait $!
stop_recorder
fact folder "$folder"
