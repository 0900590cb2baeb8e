#!/usr/bin/env bash
# An fsync, a FUA write, a discard and a zeroing on a device with a write cache and no FUA.
source ./lib.sh

new_loop 64M
counters before "$device"
start_recorder rec --device "$device"
dd if=/dev/zero of="/dev/$device" bs=8k seek=1 count=1 oflag=direct conv=fsync status=none
dd if=/dev/zero of="/dev/$device" bs=16k seek=2 count=1 oflag=direct,dsync status=none
blkdiscard --offset 1M --length 2M "/dev/$device"
blkdiscard --zeroout --offset 8M --length 1M "/dev/$device"
stop_recorder
counters after "$device"
