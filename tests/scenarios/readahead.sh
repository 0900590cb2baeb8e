#!/usr/bin/env bash
# A suspended volume refuses readahead, and serves the plain read that follows once it is resumed.
source ./lib.sh

load dm-mod
new_null_device irqmode=0
new_mapped_device data '0 8192 linear /dev/nullb0 0'
start_recorder rec --device data
dmsetup suspend --noudevsync data
dd if=/dev/dm-0 of=/dev/null bs=4k count=1 status=none &
reader=$!
await sleeps_in "$reader" 'folio\|page_bit\|lock_page\|io_schedule'
dmsetup resume --noudevsync data
wait $reader
stop_recorder
