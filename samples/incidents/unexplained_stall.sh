#!/usr/bin/env bash
# A database's sync waits for a volume that is suspended for three seconds. Only calls are recorded.
source ./stage.sh

new_disk 1000
new_delayed_device data nullb0 0 0 0
mount_ext4 "$device"
new_file /srv/log 4
start_recorder unexplained_stall --device data --probes vfs
before=$(sectors_written_by nullb0)
start_job database /srv/log 6 --direct=0 --rw=write --size=4M --fdatasync=1 --thinktime=20ms --overwrite=1
await has_written nullb0 $((before + 64))
dmsetup suspend --noudevsync --nolockfs data
sleep 3
dmsetup resume --noudevsync data
await_jobs
stop_recorder
