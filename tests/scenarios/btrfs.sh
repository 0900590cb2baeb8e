#!/usr/bin/env bash
# btrfs, whose files are on a device number of their own, mounted after recording has begun.
source ./lib.sh

load -a btrfs xxhash_generic
new_loop 300M
fact device "$device"
mkfs.btrfs -q -K "/dev/$device" >/dev/null
start_recorder rec --device "$device" --vfs-min 0 --rotate 100ms
folder=$scratch/btrfs
mkdir "$folder"
mount "/dev/$device" "$folder"
on_exit umount "$folder"
await_segments 2
btrfs -q subvolume create "$folder/volume"
named writer dd if=/dev/zero of="$folder/volume/data" bs=1M count=4 status=none
sync --file-system "$folder"
fact file "$folder/volume/data"
stop_recorder
