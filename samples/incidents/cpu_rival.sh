#!/usr/bin/env bash
# A build takes all the CPUs from a database of low weight, which reads from XFS over a volume.
source ./stage.sh

new_disk 1000
new_delayed_device data nullb0 0 0 0
mount_xfs "$device"
new_file /srv/table 4
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
start_recorder cpu_rival
start_job database /srv/table 8
await_reads nullb0 10
learn_normal
set_for database cpu.weight 1
start_spinners build 4 4
await_jobs
stop_recorder
