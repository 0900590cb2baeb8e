#!/usr/bin/env bash
# A memory limit, and then a CPU quota, hold a reader back. Under cgroup v1 it is in no cgroup for I/O.
source ./lib.sh

new_loop 256M
new_file_system ext4 "$device"
dd if=/dev/zero "of=$folder/table" bs=1M count=128 oflag=direct status=none

# limited CONTROLLER V1_FILE V1_VALUE V2_FILE V2_VALUE OPTION...: records a reader under that limit.
limited() {
  local root=/sys/fs/cgroup file=$4 value=$5
  if [[ -d $root/$1 ]]; then root+=/$1 file=$2 value=$3; elif in_guest; then echo "+$1" >$root/cgroup.subtree_control; fi
  local own=$root/iorec-test-$$-$1
  mkdir "$own"
  on_exit rmdir "$own"
  fact "$1" "/$(basename "$own")"
  echo "$value" >"$own/$file"
  start_recorder "$1" --device "$device"
  in_cgroup "$own" named reader fio --name=job "--filename=$folder/table" --ioengine=psync --rw=randread --norandommap \
    --time_based --runtime=4 --output=/dev/null "${@:6}"
  stop_recorder
}
limited memory memory.limit_in_bytes 64M memory.max 64M --bs=16k
limited cpu cpu.cfs_quota_us 5000 cpu.max '5000 100000' --direct=1
