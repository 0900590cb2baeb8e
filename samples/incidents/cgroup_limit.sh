#!/usr/bin/env bash
# A report may read 50 times a second, beside a database that has no limit.
source ./stage.sh

new_disk 1000
mkdir /sys/fs/cgroup/report.service
echo "$(</sys/block/nullb0/dev) riops=50" >/sys/fs/cgroup/report.service/io.max
take_advice
start_recorder cgroup_limit --device nullb0
start_job database /dev/nullb0 4 --thinktime=2ms
start_job report /dev/nullb0 4
await_jobs
stop_recorder
