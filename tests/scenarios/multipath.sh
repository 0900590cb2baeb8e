#!/usr/bin/env bash
# dm-multipath over two paths to one SCSI disk that takes 10 ms.
source ./lib.sh

load -a sd_mod dm-multipath dm-round-robin
load scsi_debug dev_size_mb=64 ndelay=10000000 add_host=2 vpd_use_hostno=0
await test -b /dev/sda -a -b /dev/sdb
sleep 1
new_mapped_device mpatha '0 131072 multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'

start_recorder rec --device /dev/mapper/mpatha --rotate 100ms
run_fio random dm-0 --rw=randrw --number_ios=100 --iodepth=2
run_fio merged dm-0 --rw=read --number_ios=64 --iodepth=8 --iodepth_batch_submit=8 --iodepth_batch_complete_min=8
dd if=/dev/null of=/dev/dm-0 conv=fsync,notrunc status=none
stop_recorder
