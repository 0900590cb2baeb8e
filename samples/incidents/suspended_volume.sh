#!/usr/bin/env bash
# A volume under XFS is suspended for three seconds, while a database reads and a logger syncs.
source ./stage.sh

new_disk 1000
new_delayed_device data nullb0 0 0 0
mount_xfs "$device"
new_file /srv/table 4
start_recorder suspended_volume
start_job database /srv/table 6 --thinktime=8ms --ioengine=libaio
start_job logger /srv/log 6 "${commits[@]}" --thinktime=20ms
await test -s /srv/log
as snapshot dmsetup suspend --noudevsync --nolockfs data
sleep 3
as snapshot dmsetup resume --noudevsync data
await_jobs
stop_recorder
