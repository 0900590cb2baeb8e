#!/usr/bin/env bash
# Runs the script that ./script names on a writable copy of the guest's root, with AppArmor's files in place.
set -euo pipefail
script=$(<script)

modprobe --dirname "$MODULE_ROOT" overlay
mkdir -p /dev/shm/machine/{upper,work,root} /dev/pts /dev/mqueue
cd /dev/shm/machine
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
for name in proc sys dev run; do mount --rbind "/$name" "root/$name"; done
mount -t securityfs security root/sys/kernel/security
mount -t devpts pts root/dev/pts
for name in containerd containers docker kubelet; do mount --mkdir -t tmpfs "$name" "root/var/lib/$name"; done

# A process that joins a container starts from the top of its mount namespace, and not from a chroot.
# So the copy goes there. Joining one's own namespace gets to the top, where the guest's root is /host.
exec unshare --mount nsenter --mount=/proc/self/ns/mnt /bin/busybox sh -c \
  "cd /host/dev/shm/machine/root && /bin/busybox mount --move . / && exec /bin/busybox chroot . /usr/bin/env --chdir /run/folder bash $script"
