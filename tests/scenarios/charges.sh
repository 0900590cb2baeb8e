#!/usr/bin/env bash
# Two cgroups write buffered files and are gone before writeback, on each file system and stack.
source ./lib.sh

folders=() devices=()
add() { new_file_system "$1" "$device" && folders+=("$folder") devices+=("$device"); }
for type in ext4 xfs; do
  new_disk 200 && add $type
done
if in_guest; then
  load -a dm-crypt raid1 aes_generic cbc
  for type in ext4 xfs; do
    new_disk 200
    new_mapped_device "secret-$type" "0 655360 crypt aes-cbc-plain $(printf '%032d' 7) 0 /dev/$device 0"
    add $type
  done
  new_disk 200 && new_disk 200
  mdadm --create /dev/md0 --level=1 --metadata=1.2 --raid-devices=2 --assume-clean --run --quiet /dev/nullb{4,5}
  device=md0 && add ext4
fi
fact devices "${devices[*]}"
fact folders "${folders[*]}"
for folder in "${folders[@]}"; do
  mkdir "$folder/data"
  dd if=/dev/zero of="$folder/data/old" bs=1M count=1 oflag=direct status=none
  sync --file-system "$folder"
done

# write_as NAME MEBIBYTES: each folder's file gets a process of its own.
write_as() {
  local folder writer
  new_cgroup "$1.service"
  fact "$1" "$cgroup"
  writer=$(renamed "$1" dd)
  for folder in "${folders[@]}"; do
    (echo "$BASHPID" >"$cgroup_folder/cgroup.procs" &&
      exec "$writer" if=/dev/zero of="$folder/data/$1" bs=1M count="$2" status=none) &
    wait $!
    fact "$1 $folder" $!
  done
  rmdir "$cgroup_folder"
}
pages_written() {
  if in_guest; then
    awk '$1 == "nr_written" {print $2}' /proc/vmstat
  else
    # That counter is the whole host's.
    for device in "${devices[@]}"; do cat "/sys/block/$device/stat"; done | awk '{sum += $7 / 8} END {print int(sum)}'
  fi
}

start_recorder rec --rotate 1s "${devices[@]/#/--device=}"
before=$(pages_written)
write_as alpha 8
write_as beta 4
# A deleted file is written back only while it is open.
for folder in "${folders[@]}"; do
  exec {held}<"$folder/data/beta"
  on_exit "exec $held<&-"
  rm "$folder/data/beta"
done
sleep 1.2
sync --file-system "${folders[@]}"
fact pages $(($(pages_written) - before))
stop_recorder

start_recorder reads "${devices[@]/#/--device=}"
for folder in "${folders[@]}"; do
  named reader dd if="$folder/data/old" of=/dev/null bs=16k status=none
  named direct dd if=/dev/zero of="$folder/data/old" bs=64k count=4 oflag=direct conv=notrunc,fsync status=none
done
folders=("${folders[@]/%//data/old}")
named async fio --name=async --filename="$(IFS=: && echo "${folders[*]}")" --rw=randread --direct=1 --bs=4k \
  --ioengine=libaio --iodepth=4 --number_ios=40 --output-format=json --output=async.json
stop_recorder
