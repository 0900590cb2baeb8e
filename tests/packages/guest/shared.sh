# shellcheck shell=bash
# What the guests' scripts share, besides that of the scenarios.
# shellcheck source=tests/scenarios/lib.sh
source ./lib.sh

new_disk 1000 badblocks=+2048-2079
echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/scan.service

# 200 writes of 8 KiB, and a scan that meets bad sectors.
cause_incident() {
  dd if=/dev/zero of=/dev/nullb0 bs=8k seek=1000 count=200 oflag=direct status=none
  in_cgroup /sys/fs/cgroup/scan.service named scan \
    dd if=/dev/nullb0 of=/dev/null bs=4k skip=200 count=100 iflag=direct conv=noerror status=none 2>/dev/null || true
}

# await_recording LOG PID
await_recording() {
  await eval "grep -qs ^recording $1 || ! kill -0 $2"
  kill -0 "$2" || { cat "$1" && return 1; }
}

# add_kernel_folders ROOT
add_kernel_folders() {
  local name
  for name in proc sys dev; do
    mkdir -p "$1/$name"
    mount --rbind "/$name" "$1/$name"
  done
}

# The scratch folder is to hold mounts of /dev and /sys, and ends with the guest.
trap - EXIT

# note_confinement NAME: of the one recorder that runs. It also gives that a title to read in /proc.
note_confinement() {
  local process
  (exec -a "node: $1" bash <<<'read -rn 1 -d "" </dev/nullb0; sleep 600; exit') &
  process=/proc/$(pgrep --oldest --exact iorec)
  fact "$1 Seccomp" "$(awk '$1 == "Seccomp:" {print $2}' "$process/status")"
  fact "$1 profile" "$(<"$process/attr/current")"
  fact "$1 root" "$(awk '$5 == "/" {print substr($6, 1, 2)}' "$process/mountinfo")"
}

# keep_ring NAME: once the recorder has stopped.
keep_ring() {
  fact "$1 denied" "$(dmesg --read-clear | grep -m 1 'apparmor="DENIED"' || true)"
  rm -f /run/iorec/*.sock
  cp -r /run/iorec "$1"
  find /run/iorec -mindepth 1 -delete
}
