#!/usr/bin/env bash
# A reader whose parent cgroup limits its memory and CPU time, a cgroup that grows and does no I/O,
# and one that does nothing. Under cgroup v1, each controller has paths of its own.
source ./lib.sh

new_loop 96M
fact device "$device"
new_cgroup shop
homes=("$cgroup_folder")
if [[ -d /sys/fs/cgroup/memory ]]; then
  # Beneath the script's own cgroups, whose limits then still hold.
  own() { sed -En "s#^[0-9]+:(.*,)?$1(,.*)?:/?#/#p" /proc/self/cgroup | sed 's#/$##'; }
  memory_path=$(own memory)/iorec-test-$$-memory cpu_path=$(own cpu)/iorec-test-$$-cpu
  memory=/sys/fs/cgroup/memory$memory_path cpu=/sys/fs/cgroup/cpu$cpu_path
  folders=("$memory" "$cpu" "$memory/db" "$cpu/db" "$memory-grower" "$memory-idle")
  homes+=("$memory/db" "$cpu/db")
else
  echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
  echo +io +memory +cpu >"$cgroup_folder/cgroup.subtree_control"
  memory_path=$cgroup cpu_path=$cgroup memory=$cgroup_folder cpu=$cgroup_folder
  folders=("$memory/db" "$memory-grower" "$memory-idle")
  homes=("$memory/db")
fi
for folder in "${folders[@]}"; do mkdir "$folder" && on_exit rmdir "$folder"; done
if [[ -f $memory/memory.max ]]; then
  echo 24M >"$memory/memory.max"
  echo 10000 50000 >"$cpu/cpu.max"
  hits() { awk '$1 == "max" {print $2}' "$memory/memory.events.local"; }
  throttled() { awk '$1 == "throttled_usec" {print $2 "000"}' "$cpu/cpu.stat"; }
else
  echo 24M >"$memory/memory.limit_in_bytes"
  echo 50000 >"$cpu/cpu.cfs_period_us"
  echo 10000 >"$cpu/cpu.cfs_quota_us"
  hits() { cat "$memory/memory.failcnt"; }
  throttled() { awk '$1 == "throttled_time" {print $2}' "$cpu/cpu.stat"; }
fi
fact memory_path "$memory_path"
fact cpu_path "$cpu_path"
join() {
  local home
  for home in "${homes[@]}"; do echo "$BASHPID" >"$home/cgroup.procs"; done
  exec "$@"
}

# This writer lives throughout, and writes a block for each that it is given.
mkfifo "$scratch/blocks"
(join dd if="$scratch/blocks" of="/dev/$device" bs=4k oflag=direct iflag=fullblock status=none) &
writer=$!
fact writer $writer
exec 3>"$scratch/blocks"
on_exit "exec 3>&-; wait $writer"

start_recorder rec --device "$device" 3>&-
printf '%4096s' '' >&3
# A cgroup's counters are known from its first sample on.
sleep 2.2
fact throttled_before "$(throttled)"
grown=$(($(awk '$1 == "MemTotal:" {print $2}' /proc/meminfo) / 1024 / 60))
fact grown_mib $grown
on_exit rm "$scratch/growth"
in_cgroup "$memory-grower" fallocate --length "${grown}M" "$scratch/growth"
(join dd if="/dev/$device" of=/dev/null bs=1M count=48 status=none)
(join timeout 0.5 sha256sum /dev/zero) || true
sleep 0.2
fact hits "$(hits)"
fact throttled_after "$(throttled)"
stop_recorder
fact throttled_at_end "$(throttled)"
fact total_kib "$(awk '$1 == "MemTotal:" {print $2}' /proc/meminfo)"
