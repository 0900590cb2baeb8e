#!/usr/bin/env bash
# Writes that are held, by freezing the file system under their loop device, across the start and the end.
source ./lib.sh

new_loop 64M
mkfs.ext4 -q "/dev/$device"
! in_guest || load -a ext4 crc32c
mkdir "$scratch/mount"
mount "/dev/$device" "$scratch/mount"
on_exit umount --lazy "$scratch/mount"
new_loop 16M "$scratch/mount/image"
on_exit wait
on_exit fsfreeze --unfreeze "$scratch/mount"

is_held() { [[ $(<"/sys/block/$device/inflight") == *1 ]]; }
# hold_write SIZE
hold_write() {
  fsfreeze --freeze "$scratch/mount"
  dd if=/dev/zero of="/dev/$device" bs="$1" count=1 oflag=direct status=none &
  writer=$!
  await is_held
}
release_write() { fsfreeze --unfreeze "$scratch/mount" && wait "$writer"; }

hold_write 8k
start_recorder rec --device "$device" --rotate 100ms
release_write
hold_write 12k
sleep 1
release_write
hold_write 16k
sleep 0.5
stop_recorder
release_write
