#!/usr/bin/env bash
# With --device, numbers go to other devices, a volume comes back, and the filter runs out of room.
source ./lib.sh

load dm-mod
new_null_device irqmode=0
new_null_device irqmode=0
major=$(awk '$2 == "device-mapper" {print $1}' /proc/devices)
# volume NAME DISK MINOR
volume() { dmsetup create --noudevsync --major "$major" --minor "$3" "$1" <<<"0 8192 linear /dev/$2 0"; }
remove() { dmsetup remove --noudevsync "$@"; }
# read_as NAME DEVICE: five reads.
read_as() { named "$1" dd if="/dev/$2" of=/dev/null bs=4k count=5 iflag=direct status=none; }
# The recorder looks at the devices before it answers.
catch_up() { figure up >/dev/null; }

# The probes have the lowest number built in, and look up the others.
volume low nullb0 0 && volume high nullb0 1
start_recorder named --device low --device /dev/mapper/high --vfs-min 0 --rotate 1h
read_as before dm-0 && read_as before dm-1
catch_up
# While it is stopped, the probes go on with the filter as it was.
kill -STOP "$recorder"
remove low high
volume other nullb1 0 && volume another nullb1 1
read_as unnoticed dm-0 && read_as unnoticed dm-1
kill -CONT "$recorder"
catch_up
read_as unasked dm-0 && read_as unasked dm-1
volume low nullb0 2
catch_up
read_as returned dm-2
stop_recorder
remove low other another

volume above nullb0 0
new_cgroup service
echo 400M >"$cgroup_folder/memory.max"
echo $$ >"$cgroup_folder/cgroup.procs"
start_recorder disk --device nullb0 --vfs-min 0 --rotate 1h --keep 512M
read_as before dm-0
remove above
volume other nullb1 0 && volume added nullb0 1
catch_up
read_as unasked dm-0 && read_as added dm-1
# Numbers that lie this far apart compete for the same few places in the filter.
for step in {1..7}; do volume "crowd$step" nullb0 $((step * 50549)); done
note_skipped_runs "$recorder"
# A recorder that has not yet noticed does so at its last seal.
kill -INT "$recorder" 2>/dev/null || true
status=0
wait "$recorder" || status=$?
fact crowded $status
cp "$scratch/disk.log" crowded.txt
cp -r "$scratch/disk" .
