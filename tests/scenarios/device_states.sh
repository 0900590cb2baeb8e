#!/usr/bin/env bash
# While an NFS server is away: a file system fills, an array is checked, a thin pool runs out, a volume
# is suspended and a path fails. The names with "secret" in them must not reach a bundle.
source ./lib.sh

load -a sd_mod dm-multipath dm-round-robin dm-thin-pool raid1 ext4 crypto-crc32c
load scsi_debug dev_size_mb=16 add_host=2 vpd_use_hostno=0
load brd rd_nr=5 rd_size=32768
await test -b /dev/sda -a -b /dev/sdb
new_mapped_device secretpaths '0 32768 multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'
new_mapped_device secretpool '0 16384 thin-pool /dev/ram0 /dev/ram1 128 0 1 error_if_no_space'
dmsetup message secretpool 0 'create_thin 0'
new_mapped_device secretthin '0 65536 thin /dev/dm-1 0'
dd if=/dev/zero of=/dev/dm-2 bs=1M count=2 oflag=direct status=none
mdadm --create /dev/md0 --quiet --run --level=1 --raid-devices=2 --assume-clean /dev/ram{2,3}
echo 1500 >/sys/block/md0/md/sync_speed_max
mkfs.ext4 -q -N 64 /dev/ram4 8M
mkdir "$scratch/secret data"

mount_nfs secretexport timeo=2,retrans=1
fact nfs "$(mountpoint --fs-devno /srv | tr : ,)"
# A local file system that can be reached only through the server.
mkdir /srv/below
mkfs.ext4 -q -N 64 /dev/md0 4M
mount /dev/md0 /srv/below
echo 0 >/proc/fs/nfsd/threads

start_recorder rec --rotate 2s --wait-min 1ms
in_background hung stat --file-system /srv
mount /dev/ram4 "$scratch/secret data"
fact mount_point "$scratch/secret data"
dd if=/dev/zero of="$scratch/secret data/file" bs=1M conv=fsync 2>/dev/null || true
fact df "$(df --output=pcent "$scratch/secret data" | tr -dc 0-9)"
echo check >/sys/block/md0/md/sync_action
named filler dd if=/dev/zero of=/dev/dm-2 bs=1M count=10 oflag=direct 2>/dev/null || true
fact failing_ns "$(date +%s%N)"
dmsetup message secretpaths 0 'fail_path /dev/sdb'
fact failed_ns "$(date +%s%N)"
echo offline >/sys/block/sdb/device/state
echo '<3>sd 0:0:0:0: [sda] forged timeout' >/dev/kmsg
dmsetup suspend --noudevsync secretpaths
sleep 2.5
umount "$scratch/secret data"
sleep 0.3
fact capabilities "$(awk '/^Cap(Prm|Eff)/ {print $2}' "/proc/$recorder"/task/*/status | sort -u)"
stop_recorder
fact is_still_hung "$(kill -0 $job && echo 1)"
trap - EXIT
