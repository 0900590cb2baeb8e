#!/usr/bin/env bash
# A small recording with something in every table, to keep as the test of a format version.
source ./lib.sh

load -a dm-mod dm-delay dm-raid raid1 ext4 crypto-crc32c
new_null_device irqmode=2 completion_nsec=2000000 memory_backed=1 cache_size=16 discard=1 badblocks=+40000-40007
echo mq-deadline >/sys/block/nullb0/queue/scheduler
echo 32 >/sys/block/nullb0/queue/max_sectors_kb
new_mapped_device vg-my--data '0 65536 linear /dev/nullb0 2048'
new_loop 16M
addpart /dev/loop0 1 2048 8192
new_null_device irqmode=0
new_mapped_device stuck '0 8192 delay /dev/nullb1 0 600000'
mkdir -p /dev/disk/by-id
ln -s ../../nullb0 /dev/disk/by-id/wwn-0x5000
new_null_device irqmode=2 completion_nsec=2000000 memory_backed=1 hw_queue_depth=2 size=64
new_null_device irqmode=0 size=16
new_null_device irqmode=0 size=16
new_mapped_device mirror '0 16384 raid raid1 2 0 nosync 2 - /dev/nullb3 - /dev/nullb4'
addpart /dev/nullb2 1 2048 65536
mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/nullb2p1
mount /dev/nullb2p1 /srv
echo 1048576 >/proc/sys/vm/dirty_bytes
echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/{db/primary,dbx,backup.service}
echo "$(</sys/block/nullb2/dev) wbps=2097152" >/sys/fs/cgroup/backup.service/io.max
echo +io >/sys/fs/cgroup/db/cgroup.subtree_control
odd_name=$'\xff\e[2J\'"'
for name in '=1+1' "$odd_name"; do ln -s "$(command -v dd)" "$scratch/$name"; done

start_recorder rec --rotate 2s --buffer 160K --snapshot-on none --detail full
dd if=/dev/dm-1 of=/dev/null bs=4k count=1 iflag=direct status=none &
in_cgroup /sys/fs/cgroup/db/primary run_fio reads dm-0 --rw=randread --size=8M --number_ios=40 --iodepth=4
in_cgroup /sys/fs/cgroup/dbx run_fio writes dm-0 --rw=write --number_ios=16 --iodepth=8 --iodepth_batch_submit=8 \
  --iodepth_batch_complete_min=8
dd if=/dev/zero of=/dev/dm-0 bs=64k count=1 oflag=direct,dsync status=none
dd if=/dev/zero of=/dev/dm-2 bs=4k count=2 oflag=direct status=none
dd if=/dev/nullb0 of=/dev/null bs=4k skip=5000 count=1 iflag=direct status=none || true
"$scratch/=1+1" if=/dev/loop0p1 of=/dev/null bs=4k count=2 iflag=direct status=none
"$scratch/$odd_name" if=/dev/loop0p1 of=/dev/null bs=4k count=3 iflag=direct status=none
in_cgroup /sys/fs/cgroup/backup.service dd if=/dev/zero of="/srv/$odd_name" bs=256k count=12 conv=fsync status=none
run_fio table "../srv/table" --size=64k --rw=write --iodepth=8
fsfreeze --freeze /srv
rm /srv/table &
sleep 0.5
fsfreeze --unfreeze /srv
sleep 2
kill -STOP "$recorder"
run_fio flood loop0 --rw=randread --number_ios=1000
kill -CONT "$recorder"
sleep 2
dd if=/dev/dm-1 of=/dev/null bs=8k count=1 iflag=direct status=none &
sleep 1
./iorec snapshot --out "$scratch/rec" --last 1ms --note $'look \e[2J here'
stop_recorder
trap - EXIT
