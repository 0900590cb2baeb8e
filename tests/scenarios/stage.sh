# shellcheck shell=bash
# What staged incidents share. They run only in a guest.
source ./lib.sh
load configfs
echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control

# as NAME PROGRAM ARGUMENT...: with that thread name, in the cgroup /NAME.service.
as() {
  mkdir -p "/sys/fs/cgroup/$1.service"
  in_cgroup "/sys/fs/cgroup/$1.service" named "$@"
}

# A job of direct random 4 KiB reads, unless later options say otherwise.
reads=(--name=job --direct=1 --ioengine=psync --rw=randread --bs=4k --norandommap --time_based --output=/dev/null)
# shellcheck disable=SC2034 # The incidents use it.
deep=(--ioengine=libaio --iodepth=32)

# start_job NAME TARGET SECONDS OPTION...: fio as that service. await_jobs waits for all of them.
# It leaves its results in NAME.json, and each I/O's latency in NAME_lat.log.
start_job() {
  as "$1" fio "${reads[@]}" --filename="$2" --runtime="$3" "${@:4}" --group_reporting \
    --output-format=json --output="$1.json" --write_lat_log="$1" --per_job_logs=0 &
  jobs_started+=($!)
}
jobs_started=()
await_jobs() {
  local job
  for job in "${jobs_started[@]}"; do wait "$job"; done
  jobs_started=()
}

# await_begun NAME TARGET: until that service's job has the target open. fio can take two seconds to start.
await_begun() { await has_open "$@"; }
has_open() {
  local process descriptor
  [[ -e /sys/fs/cgroup/$1.service ]] || return
  for process in $(<"/sys/fs/cgroup/$1.service/cgroup.procs"); do
    for descriptor in "/proc/$process"/fd/*; do [[ ! $descriptor -ef $2 ]] || return 0; done
  done
  return 1
}

# learn_normal: for a job that has begun. It spans a whole second beyond the job's first, which is not taken as normal.
learn_normal() { sleep 2.2; }

# good_time NAME TARGET OPTION...: that service's job for three seconds before the fault, with no logs.
good_time() { as "$1" fio "${reads[@]}" --filename="$2" --runtime=3 "${@:3}"; }

# take_advice: if the incident is being staged again, runs what was advised the first time.
take_advice() {
  [[ -f advice.sh ]] || return 0
  grep -o '/sys/fs/cgroup/[a-z]*\.service' advice.sh | xargs --no-run-if-empty mkdir -p || true
  bash -e advice.sh >/dev/null
}

# await_reads DEVICE COUNT: until the device has completed that many more.
await_reads() { await has_read "$1" $(($(reads_of "$1") + $2)); }
reads_of() { awk '{print $1}' "/sys/block/$1/stat"; }
has_read() { (($(reads_of "$1") >= $2)); }

# await_written DEVICE MEBIBYTES: until the device has written that many in all.
await_written() { await has_written "$1" $(($2 << 11)); }
sectors_written_by() { awk '{print $7}' "/sys/block/$1/stat"; }
has_written() { (($(sectors_written_by "$1") >= $2)); }

# new_narrow_disk MICROSECONDS DEPTH: it serves only that many requests at once. Sets $device.
new_narrow_disk() {
  new_disk "$1" "hw_queue_depth=$2"
  echo mq-deadline >"/sys/block/$device/queue/scheduler"
  echo 128 >"/sys/block/$device/queue/nr_requests"
}

# delay_table DISK READ_MS WRITE_MS FLUSH_MS
delay_table() { echo "0 $(<"/sys/block/$1/size") delay /dev/$1 0 $2 /dev/$1 0 $3 /dev/$1 0 $4"; }
# new_delayed_device NAME DISK READ_MS WRITE_MS FLUSH_MS: sets $device.
new_delayed_device() {
  load -a dm-mod dm-delay
  new_mapped_device "$1" "$(delay_table "${@:2}")"
}
# set_delays NAME DISK READ_MS WRITE_MS FLUSH_MS
set_delays() {
  dmsetup reload "$1" --table "$(delay_table "${@:2}")"
  dmsetup resume --noudevsync --nolockfs "$1"
}

# mount_ext4 DEVICE: on /srv.
mount_ext4() {
  load -a ext4 crypto-crc32c
  mkfs.ext4 -q -b 4096 -N 4096 -J size=8 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 "/dev/$1"
  mount "/dev/$1" /srv
  on_exit umount /srv
}

# new_file PATH MEBIBYTES: on disk, and not in the page cache.
new_file() { dd if=/dev/zero of="$1" bs=1M count="$2" oflag=direct conv=fsync status=none; }

# mount_xfs DEVICE [OPTIONS]: on /srv.
mount_xfs() {
  load -a xfs crypto-crc32c
  mkfs.xfs -q -f -K "/dev/$1"
  mount -o "${2:-defaults}" "/dev/$1" /srv
  on_exit umount /srv
}

# new_linear_volume NAME DISK: sets $device.
new_linear_volume() {
  load dm-mod
  new_mapped_device "$1" "0 $(<"/sys/block/$2/size") linear /dev/$2 0"
}

# new_scsi_disk SETTING=VALUE...: sda, from scsi_debug.
new_scsi_disk() {
  load scsi_debug delay=0 "$@"
  load sd_mod
  await test -b /dev/sda
}
# set_scsi_latency MILLISECONDS: the driver refuses while a command is under way.
set_scsi_latency() { await eval "echo ${1}000000 2>/dev/null >/sys/bus/pseudo/drivers/scsi_debug/ndelay"; }

# new_thin_volume MEBIBYTES: dm-1, of 320 MiB, from the pool dm-0, which has only that many.
new_thin_volume() {
  load -a crypto-crc32c dm-thin-pool
  new_disk 500
  new_disk 500
  new_mapped_device pool "0 $(($1 << 11)) thin-pool /dev/nullb0 /dev/nullb1 128 0 1 skip_block_zeroing"
  dmsetup message pool 0 create_thin 0
  new_mapped_device thin "0 $((320 << 11)) thin /dev/dm-0 0"
}

# set_for NAME FILE VALUE: a setting of the cgroup /NAME.service.
set_for() {
  mkdir -p "/sys/fs/cgroup/$1.service"
  echo "$3" >"/sys/fs/cgroup/$1.service/$2"
}

# A job that writes a log of 4 MiB through the cache, and syncs each write.
# shellcheck disable=SC2034 # The incidents use it.
commits=(--direct=0 --rw=write --size=4M --fsync=1 --fallocate=none)

# start_spinners NAME SECONDS COUNT: that many busy loops as that service.
start_spinners() {
  local spinner
  for ((spinner = 0; spinner < $3; spinner++)); do
    as "$1" bash -c "while ((SECONDS < $2)); do :; done" &
    jobs_started+=($!)
  done
}

# squeeze NAME MEBIBYTES: leaves that service only so much memory beyond its processes' own.
squeeze() {
  local own
  own=$(awk '$1 == "anon" || $1 == "shmem" {sum += $2} END {print sum}' "/sys/fs/cgroup/$1.service/memory.stat")
  set_for "$1" memory.max $((own + ($2 << 20)))
}
