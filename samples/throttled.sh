#!/usr/bin/env bash
# A backup outruns its io.max and stalls for dirty pages. Then a report reads under a limit of 50 IOPS.
source ./lib.sh

load -a xfs crypto-crc32c
new_disk 1000
mkfs.xfs -q -K /dev/nullb0
mount /dev/nullb0 /srv
dd if=/dev/zero of=/srv/table bs=1M count=4 oflag=direct status=none
echo $((8 << 20)) >/proc/sys/vm/dirty_bytes
echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/{backup,report}.service
echo "$(</sys/block/nullb0/dev) wbps=$((8 << 20))" >/sys/fs/cgroup/backup.service/io.max
echo "$(</sys/block/nullb0/dev) riops=50" >/sys/fs/cgroup/report.service/io.max

start_recorder throttled --device nullb0
in_cgroup /sys/fs/cgroup/backup.service named backup dd if=/dev/zero of=/srv/archive bs=1M count=24 conv=fsync status=none
in_cgroup /sys/fs/cgroup/report.service named report dd if=/srv/table of=/dev/null bs=16k count=100 iflag=direct status=none
stop_recorder
