#!/usr/bin/env bash
# Every kind of file operation, a half-cached file, and calls that wait for a lock or for ever.
source ./lib.sh

engines=(sync psync vsync pvsync pvsync2 libaio io_uring registered splice)
folders=() devices=()
for type in ext4 xfs; do
  new_disk 5000
  new_file_system $type "$device"
  fact "$type" "$folder"
  fact "$type device" "$device"
  folders+=("$folder") devices+=("--device=$device")
  for file in half mapped "${engines[@]}"; do
    dd if=/dev/zero of="$folder/$file" bs=1M count=1 oflag=direct status=none
  done
  # Without readahead, one miss is one read.
  xfs_io -r -c 'fadvise -r' -c 'pread -q -b 512k 0 512k' "$folder/half"
done

start_recorder half "${devices[@]}" --vfs-min 4ms
named half fio --rw=randread --bs=4k --ioengine=psync --invalidate=0 --output-format=json --output=half.json \
  --name=ext4 --filename="${folders[0]}/half" --name=xfs --stonewall --filename="${folders[1]}/half"
stop_recorder

start_recorder all "${devices[@]}" --vfs-min 0 --rotate 500ms
jobs=()
for folder in "${folders[@]}"; do
  for engine in "${engines[@]}"; do
    case $engine in
      registered) options=(--ioengine=io_uring --direct=1 --iodepth=4 --registerfiles --fixedbufs) ;;
      splice) options=(--ioengine=splice) ;;
      *) options=("--ioengine=$engine" --direct=1) ;;
    esac
    for direction in read write; do
      jobs+=("--name=$engine" --stonewall "--filename=$folder/$engine" "--rw=rand$direction" "${options[@]}")
    done
  done
done
fio --bs=4k --number_ios=10 --thread --output=/dev/null "${jobs[@]}"

for folder in "${folders[@]}"; do
  named mapper xfs_io -c 'mmap 0 64k' -c 'madvise -r' -c 'mread 0 16k' "$folder/mapped"
  named syncer xfs_io -f -c 'pwrite -q 0 4k' -c fsync -c 'pwrite -q 4k 4k' -c fdatasync -c 'pwrite -q 8k 4k' \
    -c 'sync_range -w -a 0 12k' -c syncfs "$folder/log"
  named copier xfs_io -f -c "copy_range -l 8k $folder/log" -c "sendfile -q -i $folder/log 0 4k" "$folder/copy"
  named failing dd if="$folder/log" of=/dev/null bs=100 count=1 iflag=direct status=none 2>/dev/null || true
done
if in_guest; then
  # XFS does not tell the scheduler that it waits for metadata.
  mkdir "$folder/cold" && touch "$folder/cold/file"
  umount "$folder" && mount "/dev/$device" "$folder"
  named cold cat "$folder/cold/file"
  # On a frozen file system, opening a name that is not cached would wait before the write could.
  test -f "$folder/log"
fi
named raw dd if="/dev/$device" of=/dev/null bs=8k count=3 iflag=direct status=none
# Each descriptor leads to its own file, also once a process has outgrown its first table of them.
mkdir "$folder/numbered"
for descriptor in {3..63} 200; do printf x >"$folder/numbered/$descriptor"; done
# shellcheck disable=SC2016
read_each='for n in "${@:2}"; do eval "exec $n<$1/$n"; done; for n in "${@:2}"; do read -ru "$n" -N 1; done'
named few bash -c "$read_each" - "$folder/numbered" {3..63}
named many bash -c "$read_each" - "$folder/numbered" {3..63} 200
# Neither pipes, tmpfs nor character devices count.
named other dd if=/dev/zero bs=4k count=4 status=none | named other dd of="$scratch/other" status=none

# freeze NAME: a write that waits for the file system to thaw.
freeze() {
  fsfreeze --freeze "$folder"
  on_exit fsfreeze --unfreeze "$folder"
  "$(renamed "$1" dd)" if=/dev/zero of="$folder/log" bs=4k count=1 conv=notrunc,nocreat status=none &
  await grep -qs 'State:.D' "/proc/$!/status"
  sleep 1.2
}
freeze frozen
fsfreeze --unfreeze "$folder"
wait $!
freeze stuck
stop_recorder
fsfreeze --unfreeze "$folder"
wait $!
