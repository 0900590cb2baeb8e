# shellcheck shell=bash disable=SC2154
# What can be planted. Each function lasts as long as its trouble. prepare_NAME runs before the recording.

# Healthy runs

nothing() { pause 3; }

prepare_load_with_room() {
  new_data "$bulk" 8
  hold_burst backup "$bulk" "${deep[@]}" --size=8M --iodepth=$((severity + 1)) --bs=32k
}
load_with_room() { release_bursts; }

prepare_load_elsewhere() {
  local device
  new_narrow_disk 8000 2
  remove_null_disk_at_exit
  hold_burst backup "/dev/$device" "${deep[@]}" --bs=32k
}
load_elsewhere() { release_bursts; }

# Contention

# hold_backup OPTION...
hold_backup() {
  new_data "$bulk" 8
  hold_burst backup "$bulk" --size=8M --bs=64k "$@"
}

prepare_deep_reader() { by_severity 6 12 24 && hold_backup "${deep[@]}" --iodepth=$((amount * depth)); }
deep_reader() { release_bursts; }

prepare_large_writer() { by_severity 512 1024 2048 && hold_backup --rw=write --bs=$((amount * depth))k; }
large_writer() { release_bursts; }

prepare_many_readers() { by_severity 3 4 6 && hold_backup "${deep[@]}" --numjobs="$amount" --iodepth=$((2 * depth)); }
many_readers() { release_bursts; }

prepare_many_writers() { by_severity 3 4 6 && hold_backup --rw=write --numjobs="$amount" --bs=$((256 * depth))k; }
many_writers() { release_bursts; }

prepare_short_copies() {
  provide nightly bash
  new_data "$bulk" 8
}
short_copies() {
  by_severity 1 2 4
  run nightly nightly -c "end=\$((\${EPOCHREALTIME/./} + 2700000))
    while ((\${EPOCHREALTIME/./} < end)); do
      dd if=/dev/zero of=$bulk bs=${amount}M count=$((8 / amount)) oflag=direct conv=notrunc status=none
    done"
}

# import_data OPERAND...: writes, through the cache, what takes the disk a few seconds.
import_data() {
  mebibytes_in $((severity + 1))
  run import import if=/dev/zero of=/srv/archive bs=1M count="$mebibytes" status=none "$@"
}
# until_written: by whoever does so.
until_written() { await is_clean; }
is_clean() {
  local name kibibytes total=0
  while read -r name kibibytes _; do
    [[ $name != Dirty: && $name != Writeback: ]] || total=$((total + kibibytes))
  done <<<"$(</proc/meminfo)"
  ((total < 2048))
}

prepare_synced_import() { provide import dd; }
synced_import() { import_data conv=fsync; }

prepare_flushed_import() {
  provide import dd
  echo 50 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
  set_queues queue/wbt_lat_usec 0
}
flushed_import() { import_data && until_written; }

own_thread() {
  kill -USR1 "$victim_job"
  await test -e /srv/compacted
}

# The disk

# slow_for FACTOR SECONDS
slow_for() {
  set_slowness "$1"
  pause "$2"
  set_slowness 1
}
slow_disk() { by_severity 5 10 20 && slow_for "$amount" 3; }
mildly_slow_disk() { slow_for 3 6; }

slow_flush() {
  set_queues queue/write_cache 'write back'
  pause $((severity + 1))
  set_queues queue/write_cache 'write through'
}

bad_sectors() {
  echo 0 >"$scsi/medium_error_start"
  echo $((144 << 11)) >"$scsi/medium_error_count"
  echo 2 >"$scsi/opts"
  by_severity 0.2 0.5 1.5
  pause "$amount"
  echo 0 >"$scsi/opts"
}

# The driver aborts them when their time is up, and sends them again.
dropped_commands() {
  by_severity 2 3 4
  set_queues device/timeout "$amount"
  echo 4 >"$scsi/opts"
  echo 1 >"$scsi/every_nth"
  pause 0.3
  echo 0 >"$scsi/every_nth"
  echo 0 >"$scsi/opts"
  pause "$amount"
}

few_requests() {
  set_queues queue/nr_requests 4
  pause $((severity + 1))
}

# Four services that ask alike take the disk to its limit of bytes.
prepare_ceiling() {
  local service
  new_data "$bulk" 2
  for service in search mail reports billing; do
    hold_burst $service "$bulk" "${deep[@]}" --size=2M --bs=32k --iodepth=$((2 + 2 * severity))
  done
}
ceiling() { release_bursts; }

mirror_check() {
  echo 200000 >/sys/block/md0/md/sync_speed_min
  echo check >/sys/block/md0/md/sync_action
  pause $((severity + 1))
  echo idle >/sys/block/md0/md/sync_action
}

prepare_trim() {
  # About 120 MiB are free, and trimming them takes a few seconds.
  local commands=$(((severity + 1) * 1000000 / (latency_us + 1000)))
  set_queues queue/discard_max_bytes $(((120 << 20) / commands / 4096 * 4096))
  set_queues queue/wbt_lat_usec 0
}
trim() { run fstrim fstrim /srv; }

# Limits

io_limit() {
  local limit
  by_severity 20 10 5
  limit="$(<"/sys/block/$device/dev") riops=$amount wiops=$((amount / 2))"
  set_for database io.max "$limit"
  pause 3
  set_for database io.max "${limit%% *} riops=max wiops=max"
}

prepare_dirty_limit() {
  provide import dd
  by_severity 8 4 2
  echo $((amount << 20)) >/proc/sys/vm/dirty_bytes
}
dirty_limit() { import_data; }

dropped_cache() {
  dd if="$table" iflag=nocache count=0 status=none
  pause 3
}

memory_limit() {
  by_severity 8 6 4
  squeeze database "$amount"
  pause 3
}

prepare_cpu_quota() { echo +cpu >/sys/fs/cgroup/cgroup.subtree_control; }
cpu_quota() {
  by_severity 30 20 10
  set_for database cpu.max "${amount}000 100000"
  start_spinners database 3 1
  await_jobs
  set_for database cpu.max max
}

prepare_cpu_rival() { prepare_cpu_quota; }
cpu_rival() {
  set_for database cpu.weight 1
  start_spinners build 3 $((2 + severity))
  await_jobs
}

full_file_system() {
  run import fallocate --length 1G /srv/archive 2>/dev/null || true
  pause "$severity"
  rm /srv/archive
}

# Waits for others

prepare_frozen_file_system() { provide snapshot fsfreeze; }
frozen_file_system() {
  run snapshot snapshot --freeze /srv
  pause "$severity"
  run snapshot snapshot --unfreeze /srv
}

prepare_suspended_volume() { provide snapshot dmsetup; }
suspended_volume() {
  run snapshot snapshot suspend --noudevsync --nolockfs data
  pause "$severity"
  run snapshot snapshot resume --noudevsync data
}

# Each direct write that extends the logger's file holds its lock.
prepare_file_lock() { provide import dd; }
file_lock() {
  mebibytes_in 3
  by_severity 2 4 8
  run import import if=/dev/zero of=/srv/log bs="${amount}M" seek=1 count=$((mebibytes / amount + 1)) \
    oflag=direct conv=notrunc status=none
}

prepare_held_commit() {
  provide import dd
  mount -o remount,dioread_lock /srv
  set_for import io.max "$(<"/sys/block/$device/dev") wbps=$((3 << 20))"
  echo $((1 << 20)) >/proc/sys/vm/dirty_background_bytes
}
held_commit() {
  run import import if=/dev/zero of=/srv/archive bs=1M count=$((4 + 3 * severity)) status=none
  until_written
}

prepare_flushing_commit() {
  provide import dd
  mount -o remount,flushoncommit,notreelog /srv
}
flushing_commit() { import_data && until_written; }

absent_server() {
  if [[ $file_system == nfs ]]; then
    ip link set lo down
    pause "$severity"
    ip link set lo up
    return
  fi
  by_severity 0.1 0.2 0.5
  local end=$((SECONDS + 3))
  while ((SECONDS < end)); do
    kill -STOP "$server"
    pause "$amount"
    kill -CONT "$server"
    pause 0.05
  done
}
