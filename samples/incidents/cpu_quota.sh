#!/usr/bin/env bash
# A database's reads take 2 ms, but a batch job in its cgroup begins to use up their CPU quota.
source ./stage.sh

new_disk 2000
mount_ext4 nullb0
new_file /srv/table 4
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
start_recorder cpu_quota
start_job database /srv/table 8
await_reads nullb0 10
learn_normal
set_for database cpu.max '20000 100000'
start_spinners database 4 1
await_jobs
stop_recorder
