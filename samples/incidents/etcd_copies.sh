#!/usr/bin/env bash
# A script makes three bulk copies in a row on the disk that has etcd's log.
source ./etcd.sh

copy_thrice() {
  for copy in 1 2 3; do
    dd if=/dev/zero of="$folder/copy.$copy" bs="$(sized 2M 32M)" count="$(sized 6 32)" oflag=direct status=none
  done
}

new_data_disk
start_etcd
record_data_disk etcd_copies
start_puts
sleep 5
trouble dd copy_thrice
sleep 3
finish_puts
