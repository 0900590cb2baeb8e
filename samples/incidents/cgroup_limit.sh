#!/usr/bin/env bash
# A report is limited to 50 reads a second, beside a database that has no limit.
source ./stage.sh

new_disk 1000
start_recorder cgroup_limit --device nullb0
good_time report /dev/nullb0
echo "$(</sys/block/nullb0/dev) riops=50" >/sys/fs/cgroup/report.service/io.max
take_advice
start_job database /dev/nullb0 4 --thinktime=2ms
start_job report /dev/nullb0 4
await_jobs
stop_recorder
