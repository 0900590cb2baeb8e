#!/usr/bin/env bash
# Writers stalled for dirty pages, and readers under io.max, who time themselves.
source ./lib.sh

# stall NAME FOLDER MEBIBYTES: notes the seconds that passed, and those that the writer was on a CPU.
# It should not have to wait for one.
stall() {
  local TIMEFORMAT='%R %U %S' writer
  writer=$(renamed "$1" dd)
  { time nice -n -20 "$writer" if=/dev/zero of="$2/big" bs=256k count=$((4 * $3)) status=none; } 2>"$1.time"
}

folders=() devices=()
for type in ext4 xfs; do
  new_disk 100 max_sectors=128
  new_file_system $type "$device"
  folders+=("$folder") devices+=("$device")
done
new_cgroup limited
fact limited "$cgroup"
for index in 0 1; do
  dd if=/dev/zero of="${folders[index]}/table" bs=1M count=1 oflag=direct status=none
  number=$(<"/sys/block/${devices[index]}/dev")
  if in_guest; then
    echo "$number riops=20 wbps=4194304" >"$cgroup_folder/io.max"
  else
    echo "$number 20" >"$cgroup_folder/blkio.throttle.read_iops_device" 2>/dev/null ||
      echo "$number riops=20" >"$cgroup_folder/io.max"
    # A limit for this device alone, in place of the host's. It is so low that every write stalls,
    # which dwarfs the time that a busy host keeps the writer from a CPU.
    limits=/sys/class/bdi/$number
    on_exit "echo 0 >$limits/strict_limit; echo 100 >$limits/max_ratio"
    echo 1 >"$limits/strict_limit"
    echo 131072 >"$limits/max_bytes"
  fi
done
if in_guest; then
  sync
  echo 4194304 >/proc/sys/vm/dirty_bytes
fi

start_recorder rec --rotate 1s "${devices[@]/#/--device=}"
for index in 0 1; do
  in_cgroup "$cgroup_folder" stall "writer$index" "${folders[index]}" "$(in_guest && echo 16 || echo 64)"
  sync --file-system "${folders[index]}"
  for engine in psync io_uring; do
    in_cgroup "$cgroup_folder" named "$engine$index" fio --name=reader --filename="${folders[index]}/table" \
      --rw=randread --direct=1 --bs=4k --ioengine=$engine --iodepth=4 --number_ios=40 \
      --output-format=json --output="$engine$index.json"
  done
done
stop_recorder
