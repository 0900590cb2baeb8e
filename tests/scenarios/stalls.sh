#!/usr/bin/env bash
# Calls that wait for a frozen file system, a suspended volume or a lock, calls that find no space,
# and the actions of an administrator. Each is made by a thread whose name says what it does.
source ./lib.sh

new_disk 1000 discard=1
disk=$device volume=$device
if in_guest; then
  load dm-mod
  new_mapped_device data "0 $(<"/sys/class/block/$disk/size") linear /dev/$disk 0"
  volume=$device
fi
new_file_system ext4 "$volume"
fact folder "$folder"
fact volume "$volume"
ln -s "$folder" "$scratch/link"
new_loop 16M
spare=$device
fact spare "$spare"

filter=("--device=$volume" "--device=$spare")
if in_guest; then
  load -a raid1
  new_loop 16M && members=("/dev/$device")
  new_loop 16M && members+=("/dev/$device")
  mdadm --create /dev/md0 --quiet --level=1 --raid-devices=2 --assume-clean --metadata=1.2 "${members[@]}"
  filter=()
fi

# stall NAME PROGRAM ARGUMENT...: returns once it is held up by the volume.
stalled=()
stall() {
  "$(renamed "$1" "$2")" "${@:3}" >/dev/null &
  stalled+=($!)
  await is_held $!
}
is_held() { grep -qsE 'ext4_|jbd2_|sync_' "/proc/$1/stack"; }
await_stalled() { wait "${stalled[@]}" && stalled=(); }

start_recorder stalls "${filter[@]}" --vfs-min 200ms --rotate 300ms
python3 -I -S stalls.py "$folder" "$scratch/link" "/dev/$spare" >calls.csv
if in_guest; then
  named checker mdadm --action=check /dev/md0
  # With nothing in the cache, a lookup needs the disk. So does writing out what is dirty.
  umount "$folder" && mount "/dev/$volume" "$folder"
  test -d "$folder/deep"
  named suspender dmsetup suspend --noudevsync data
  stall looker stat "$scratch/link/cold/file"
  stall lister ls "$folder/deep"
  sleep 0.7
  named resumer dmsetup resume --noudevsync data
  await_stalled

  echo dirty >"$folder/data"
  dmsetup suspend --noudevsync --nolockfs data
  stall mapper xfs_io -c 'mmap 0 4k' -c 'msync -s 0 4k' "$folder/data"
  stall syncer sync
  sleep 0.7
  dmsetup resume --noudevsync data
  await_stalled

  dmsetup suspend --noudevsync --nolockfs data
  stall unmounter umount "$folder"
  sleep 0.7
  dmsetup resume --noudevsync data
  await_stalled
fi
stop_recorder
