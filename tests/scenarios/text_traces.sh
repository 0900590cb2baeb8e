#!/usr/bin/env bash
# One load, traced at once by iorec, ftrace, trace-cmd and perf.
source ./text_tracers.sh

new_mixed_disk
start_recorder recording --probes block --detail full
new_instance trace options/record-tgid=1
start_perf --mmap-pages 128
mixed_load
stop_perf
stop_instances trace
stop_recorder
cat $tracing/instances/trace/trace >trace.txt
trace-cmd extract -B trace -o "$scratch/trace.dat" >/dev/null 2>&1
trace-cmd report -t -i "$scratch/trace.dat" >report.txt
perf script --ns --show-lost-events -i "$scratch/perf.data" >perf.txt
cp "$scratch"/{trace.dat,perf.data} .
chmod a+r perf.data
