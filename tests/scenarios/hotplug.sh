#!/usr/bin/env bash
# A whole-system recording, during which devices come and go, two of them under one number.
source ./lib.sh

load dm-mod
start_recorder rec
new_null_device irqmode=0
mkdir -p /dev/disk/by-id
ln -s ../../nullb0 /dev/disk/by-id/wwn-0x5000
for name in first second; do
  new_mapped_device $name '0 8192 linear /dev/nullb0 0'
  dd if=/dev/dm-0 of=/dev/null bs=4k count=${#name} iflag=direct status=none
  sleep 1
  dmsetup remove --noudevsync $name
done
echo 0 >/sys/kernel/config/nullb/nullb0/power
stop_recorder
