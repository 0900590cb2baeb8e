#!/usr/bin/env bash
# Two services write buffered files, to ext4 and to XFS on dm-crypt, and are gone before writeback.
source ./lib.sh

load -a dm-crypt aes_generic cbc ext4 xfs crypto-crc32c
new_disk 1000 && new_disk 1000
new_mapped_device secret "0 655360 crypt aes-cbc-plain $(printf '%032d' 7) 0 /dev/nullb1 0"
mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/nullb0
mkfs.xfs -q -K /dev/dm-0
mount /dev/nullb0 /srv
mount /dev/dm-0 /mnt
echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control

# service NAME MEBIBYTES
service() {
  local cgroup=/sys/fs/cgroup/$1.service folder
  mkdir "$cgroup"
  for folder in /srv /mnt; do
    in_cgroup "$cgroup" named "$1" dd if=/dev/zero of="$folder/$1.out" bs=1M count="$2" status=none
  done
  rmdir "$cgroup"
}
start_recorder owners --device nullb0 --device secret
service export 8
service logger 4
sleep 1
sync
stop_recorder
