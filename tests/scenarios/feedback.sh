#!/usr/bin/env bash
# Folders that lead to a recorded disk in roundabout ways, and ones that do not.
source ./lib.sh

# try NAME FOLDER OPTION...
try() { outcome "$1" ./iorec record --duration 1ms --probes block --out "$2" "${@:3}"; }
# mounted NAME MOUNT_ARGUMENT...: sets $folder.
mounted() {
  folder=$scratch/$1
  mkdir "$folder"
  mount "${@:2}" "$folder"
  on_exit umount "$folder"
}

! in_guest || load -a overlay btrfs xxhash_generic dm-mod raid1
new_loop 700M
disk=$device
addpart "/dev/$disk" 1 2048 131072
addpart "/dev/$disk" 2 133120 131072
new_file_system ext4 "${disk}p1"
top=$folder
try partition "$top/new/rec" --device "$disk"
try other_partition "$top/rec" --device "${disk}p2"
try upload "$scratch/rec" --device "$disk" --upload "file://$top/copy"
ln -s "$top" "$scratch/link"
try link "$scratch/link/new" --device "$disk"
mkdir "$top"/{bound,lower,upper,work}
mounted bind --bind "$top/bound"
try bind "$folder" --device "$disk"
mounted overlay -t overlay overlay -o "lowerdir=$top/lower,upperdir=$top/upper,workdir=$top/work"
try overlay "$folder/rec" --device "$disk"
new_loop 32M "$top/image"
new_file_system ext4 "$device"
try loop "$folder/rec" --device "$disk"
[[ ! -e $top/new && ! -e $top/copy ]]

new_loop 300M
first=$device
new_loop 300M
mkfs.btrfs -q -K "/dev/$first" "/dev/$device" >/dev/null
mounted btrfs -o "device=/dev/$device" "/dev/$first"
try btrfs_first "$folder/rec" --device "$first"
try btrfs_second "$folder/rec" --device "$device"

if in_guest; then
  try all_disks "$top/rec"
  new_disk 0 && new_disk 0
  mdadm --create /dev/md0 --level=1 --metadata=1.2 --raid-devices=2 --assume-clean --run --quiet /dev/nullb{0,1}
  new_mapped_device volume '0 131072 linear /dev/md0 0'
  new_file_system ext4 "$device"
  try stacked "$folder/rec" --device nullb1
  mkswap -q "/dev/${disk}p2" && swapon "/dev/${disk}p2"
  try swap "$scratch/rec" --device "$disk"
  swapoff "/dev/${disk}p2"
fi

# The recorder's files are written back while it runs.
sync --file-system "$top"
in_background allowed ./iorec record --device "$disk" --out "$top/allowed" --allow-feedback --rotate 200ms --vfs-min 0
await grep -q '^recording' allowed.log
for _ in 1 2 3; do
  sleep 0.5
  named writer dd if=/dev/zero of="$top/data" bs=64k count=1 oflag=append conv=notrunc status=none
  sync --file-system "$top"
done
kill "$job"
wait "$job"
cp -r "$top/allowed" .

# Unmounting the ring's tmpfs uncovers the recorded disk.
mkdir "$top/ring"
mount -t tmpfs ring "$top/ring"
on_exit umount "$top/ring"
in_background uncovered ./iorec record --device "$disk" --out "$top/ring" --rotate 200ms --probes block
await grep -q '^recording' uncovered.log
umount --lazy "$top/ring"
await grep -q 'which is being recorded' uncovered.log
sleep 1.5
fact uncovered_files "$(find "$top/ring" -mindepth 1 | wc -l)"
mount -t tmpfs ring "$top/ring"
await grep -q 'being written again' uncovered.log
kill "$job"
wait "$job"
