#!/usr/bin/env bash
# Control: a build sits at its own CPU quota, and a database has all the CPU that it wants.
source ./stage.sh

new_disk 4000
mount_ext4 nullb0
new_file /srv/table 4
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
set_for build cpu.max '20000 100000'
start_recorder cpu_elsewhere
start_job database /srv/table 4
start_spinners build 4 2
await_jobs
stop_recorder
