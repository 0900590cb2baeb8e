# shellcheck shell=bash
# What scenarios share. A scenario runs as root in a folder that holds ./iorec, and leaves its
# recordings and the facts to check them against there.
#
# Outside a guest it may record only devices and cgroups that it made. These are all removed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

scratch=$(mktemp -d /dev/shm/iorec-test.XXXXXX)
undo_steps=()
on_exit() { undo_steps=("$*" "${undo_steps[@]}"); }
undo_all() {
  local step
  for step in "${undo_steps[@]}"; do eval "$step" 2>/dev/null || true; done
  rm -rf "$scratch"
}
trap undo_all EXIT
[[ -z ${WITNESS:-} ]] || source ./witness.sh

# fact NAME VALUE
fact() { echo "$1=$2" >>facts; }

# await COMMAND...: until it succeeds, for up to two minutes.
await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && return 1; }
    # Emulation makes each try dear.
    if in_guest; then sleep 0.3; else sleep 0.05; fi
  done
}

# sleeps_in PID PATTERN: Linux 5.10 has no wchan, and a kernel that is locked down may hide the stack.
sleeps_in() { grep -qs "$2" "/proc/$1"/{wchan,stack}; }

# Only a guest can load modules, so a scenario that needs one stops here anywhere else.
load() { modprobe --dirname "${MODULE_ROOT:?this scenario runs only in a guest}" "$@"; }
in_guest() { [[ -n ${MODULE_ROOT:-} ]]; }

# mount_nfs [FOLDER [OPTIONS]]: that of a tmpfs on /mnt, served by the guest's own kernel and mounted on /srv.
# It fills the server's caches itself, which spares it mountd and rpcbind.
# shellcheck disable=SC2120
mount_nfs() {
  local caches=/proc/net/rpc expiry=$((EPOCHSECONDS + 3600)) insecure_whole_with_fsid=$((0x2402))
  # Its grace period can be ended only if a program keeps track of its clients.
  load nfsd cltrack_prog=/bin/true
  load nfsv4
  ip link set lo up
  mount -t tmpfs export /mnt
  mkdir -p "/mnt/${1:-}"
  mount -t nfsd nfsd /proc/fs/nfsd
  echo '-2 -3 +4' >/proc/fs/nfsd/versions
  echo 'tcp 2049' >/proc/fs/nfsd/portlist
  echo 2 >/proc/fs/nfsd/threads
  echo Y >/proc/fs/nfsd/v4_end_grace
  echo "nfsd 127.0.0.1 $expiry guest" >$caches/auth.unix.ip/channel
  echo "guest /mnt $expiry $insecure_whole_with_fsid 65534 65534 0" >$caches/nfsd.export/channel
  printf 'guest 1 \\x00000000 %s /mnt\n' $expiry >$caches/nfsd.fh/channel
  mount --internal-only -t nfs4 -o "vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1,${2:-}" "127.0.0.1:/${1:-}" /srv
}

# new_loop SIZE [FILE]: sets $device.
new_loop() {
  local file=${2:-$(mktemp "$scratch/image.XXXX")}
  ! in_guest || load loop
  truncate --size "$1" "$file"
  device=$(basename "$(losetup --find --show --partscan "$file")")
  on_exit losetup --detach "/dev/$device"
  # A loop device outlives its file, and so do its queue settings.
  local queue=/sys/block/$device/queue
  # Linux 5.10 merges nothing on a loop device unless it is told to.
  ! in_guest || echo 0 >"$queue/nomerges"
  on_exit "echo $(<"$queue/max_sectors_kb") >$queue/max_sectors_kb"
  on_exit "echo $(<"$queue/nr_requests") >$queue/nr_requests"
  on_exit "echo $(sed -E 's/.*\[(.*)\].*/\1/' "$queue/scheduler") >$queue/scheduler"
  settle
  [[ -z ${WITNESS:-} ]] || start_witness "$device"
}

# udev reads every new or rewritten device, which would add I/O that the workload did not count.
settle() { in_guest || udevadm settle 2>/dev/null || true; }

# new_null_device [SETTING=VALUE...]: sets $device.
new_null_device() {
  load configfs
  load null_blk nr_devices=0
  mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config
  local setting folder=/sys/kernel/config/nullb/nullb$((null_devices++))
  mkdir "$folder"
  local max_sectors=
  for setting in size=1024 "$@" power=1; do
    if [[ $setting == max_sectors=* && ! -e $folder/max_sectors ]]; then
      # Linux 5.10 has only the queue's own setting.
      max_sectors=${setting#*=}
    else
      echo "${setting#*=}" >"$folder/${setting%%=*}"
    fi
  done
  device=$(basename "$folder")
  [[ -z $max_sectors ]] || echo $((max_sectors / 2)) >"/sys/block/$device/queue/max_sectors_kb"
}
null_devices=0

# A device that answers at once: emulation makes a loop device slow.
new_fast_device() { if in_guest; then new_null_device irqmode=0; else new_loop 1G; fi; }

# new_mapped_device NAME TABLE: sets $device.
new_mapped_device() {
  dmsetup create --noudevsync "$1" <<<"$2"
  device=dm-$(dmsetup info --columns --noheadings --options minor "$1" | tr -d ' ')
}

# new_file_system ext4|xfs DEVICE: mounts it, and sets $folder.
new_file_system() {
  ! in_guest || load -a "$1" crypto-crc32c
  case $1 in
    ext4) mkfs.ext4 -q -F -b 4096 -N 4096 -J size=8 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 "/dev/$2" ;;
    xfs) mkfs.xfs -q -f -K "/dev/$2" ;;
  esac
  settle
  folder=$scratch/$1-$2
  mkdir "$folder"
  mount "/dev/$2" "$folder"
  on_exit umount "$folder"
}

# new_disk MICROSECONDS: one that keeps its data and, in a guest, has that latency. Sets $device.
new_disk() {
  if in_guest; then
    new_null_device irqmode=2 "completion_nsec=${1}000" memory_backed=1 size=320 "${@:2}"
  else
    new_loop 320M
  fi
}

# renamed NAME PROGRAM: prints a path that runs the program with that thread name.
renamed() {
  local link
  link=$(mktemp -d "$scratch/program.XXXXXX")/$1
  ln -s "$(command -v "$2")" "$link"
  echo "$link"
}

# named NAME PROGRAM ARGUMENT...
named() { "$(renamed "$1" "$2")" "${@:3}"; }

# new_cgroup NAME: sets $cgroup to its path and $cgroup_folder to its folder.
new_cgroup() {
  local root=/sys/fs/cgroup
  if [[ -d $root/blkio ]]; then root+=/blkio; elif in_guest; then echo +io +memory >$root/cgroup.subtree_control; fi
  cgroup=/iorec-test-$$-$1
  cgroup_folder=$root$cgroup
  mkdir "$cgroup_folder"
  on_exit rmdir "'$cgroup_folder'"
}

# in_cgroup FOLDER COMMAND...
in_cgroup() { (echo "$BASHPID" >"$1/cgroup.procs" && shift && "$@"); }

# start_recorder NAME OPTION...: sets $recorder to its process id.
start_recorder() {
  recording=$1
  shift
  in_guest || [[ " $* " == *" --device"[\ =]* ]] || { echo "outside a guest, name a --device" >&2 && return 1; }
  ./iorec record --out "$scratch/$recording" "$@" 2>"$scratch/$recording.log" &
  recorder=$!
  on_exit "jobs -p | grep -qx $recorder && kill -KILL $recorder"
  await has_started
  kill -0 "$recorder" || { cat "$scratch/$recording.log" && return 1; }
  # While this file exists, the tests count the time that the scenario is kept off the CPU.
  : >.recording
}
has_started() { grep -qs '^recording' "$scratch/$recording.log" || ! kill -0 "$recorder"; }

stop_recorder() { stop_recorder_with INT; }
stop_recorder_with() {
  note_skipped_runs "$recorder"
  rm -f .recording
  kill "-$1" "$recorder"
  wait "$recorder" || { cat "$scratch/$recording.log" && return 1; }
  cp -r "$scratch/$recording" "$scratch/$recording.log" .
}

# note_skipped_runs PID: how often the kernel did not run a recorder's probes, as they were running already.
# These are the kernel's own counts, from __bpf_trace_run:
# https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/bpf_trace.c#L2285-L2288
note_skipped_runs() {
  sed -En 's/^(recursion_misses):\s*([1-9].*)/\2 \1/p' "/proc/$1"/fdinfo/* >>skipped-runs 2>/dev/null || true
}

# start_blktrace FOLDER DEVICE...: sets $tracer to its process id.
start_blktrace() {
  local devices=("${@:2}")
  blktrace --output-dir="$1" "${devices[@]/#/--dev=/dev/}" >/dev/null &
  tracer=$!
  await is_tracing
}
# blktrace does not say so. It lets its threads poll, starts the traces, and then waits for the threads.
is_tracing() { grep -qs poll "/proc/$tracer"/task/*/{wchan,stack} && sleeps_in "$tracer" futex; }

# run_fio NAME DEVICE OPTION...: direct I/O, with the results in NAME.json.
run_fio() {
  local name=$1 target=$2
  shift 2
  fio --name="$name" --filename="/dev/$target" --direct=1 --ioengine=libaio --bs=4k --norandommap \
    --group_reporting --output-format=json --output="$name.json" "$@"
}

# counters NAME DEVICE: the kernel's own statistics.
counters() { cat "/sys/class/block/$2/stat" >"$1.stat"; }

# outcome NAME COMMAND...: keeps its status and everything that it printed.
outcome() {
  local name=$1 status=0
  shift
  "$@" >"$name.txt" 2>&1 || status=$?
  fact "$name" $status
}

# in_background NAME COMMAND...: sets $job to its process id. Its output goes to NAME.log.
in_background() {
  "${@:2}" >>"$1.log" 2>&1 &
  job=$!
  on_exit "jobs -p | grep -qx $job && kill -KILL $job"
}

# start_load OPTION...: random reads of $device until the scenario ends.
start_load() {
  in_background load fio --name=load --filename="/dev/$device" --direct=1 --ioengine=libaio --rw=randread \
    --norandommap --iodepth=4 --time_based --runtime=1h --thread --output=/dev/null "$@"
}

# One that the recorder holds only for a moment may be closed before it is read.
recorder_descriptors() { cat "/proc/$recorder"/fdinfo/* 2>/dev/null || [[ -d /proc/$recorder ]]; }

# recorder_memory: its peak, with the kernel's maps and programs. The rings are both, and count once.
recorder_memory() {
  { cat "/proc/$recorder"/{status,smaps} && recorder_descriptors; } | awk '
    $1 == "VmHWM:" { peak = $2 } $1 == "memlock:" { kernel += $2 / 1024 }
    /^[0-9a-f]+-/ { is_map = /bpf-map/ } $1 == "Rss:" && is_map { mapped += $2 }
    END { printf "%.0f MiB, of which %.0f are the kernel'\''s\n", (peak - mapped + kernel) / 1024, kernel / 1024 }'
}

# figure NAME: one of the running recorder's metrics.
figure() { ./iorec status --out "$scratch/$recording" --format prometheus | awk -v name="iorec_$1" '$1 == name {print $2}'; }
# has NAME TEST VALUE
has() { test "$(figure "$1" 2>/dev/null || echo 0)" "$2" "$3"; }
# await_segments COUNT: until that many more are sealed.
await_segments() { await has segments_total -ge $(($(figure segments_total) + $1)); }
