#!/usr/bin/env bash
# Two loads, each traced by iorec and by every tracer that writes text. scripts/make-text-captures runs it,
# and writes ./snoopers, each of whose lines is a name and a command.
source ./text_tracers.sh

mount -t tmpfs locks /var/tmp
new_mixed_disk
new_null_device irqmode=2 completion_nsec=4000000 hw_queue_depth=2 submit_queues=1
echo mq-deadline >/sys/block/nullb1/queue/scheduler
echo 64 >/sys/block/nullb1/queue/nr_requests

snoopers=()
while read -r name command; do
  # A job in the background would ignore the signal that ends it.
  setsid env --default-signal=INT bash -c "exec $command" >"$scratch/$name.txt" 2>&1 </dev/null &
  snoopers+=($!)
  until grep -qs 'LAT' "$scratch/$name.txt"; do
    kill -0 $! || { cat "$scratch/$name.txt" && exit 1; }
    sleep 1
  done
done <snoopers
start_recorder recording --probes block --detail full

new_instance trace options/record-tgid=1
new_instance pipe options/irq-info=0 trace_clock=mono
new_instance counter trace_clock=counter
new_instance report
start_perf -g
mixed_load
stop_perf
stop_instances trace pipe counter report
cat $tracing/instances/trace/trace >"$scratch/trace.txt"
timeout 3 cat $tracing/instances/pipe/trace_pipe >"$scratch/trace_pipe.txt" || true
head -n 40 $tracing/instances/counter/trace >"$scratch/counter.txt"
echo 1 >$tracing/instances/trace/options/latency-format
cat $tracing/instances/trace/trace >"$scratch/latency_format.txt"
perf script -i "$scratch/perf.data" >"$scratch/perf_stacks.txt"
perf script -i "$scratch/perf.data" --header --ns -F comm,pid,tid,cpu,time,event,trace >"$scratch/perf_ns.txt"
perf script -i "$scratch/perf.data" -F time,event,trace >"$scratch/perf_bare.txt"

# A database reads lightly, and for two seconds a backup fills the queue. Some buffers are too small for that.
new_instance neighbour buffer_size_kb=4096
new_instance overwritten buffer_size_kb=32
new_instance lost buffer_size_kb=8
while dd if=$tracing/instances/lost/trace_pipe bs=4k count=6 status=none; do sleep 0.5; done >"$scratch/lost.txt" &
slow_reader=$!
start_perf --mmap-pages 4
reads=(--direct=1 --ioengine=libaio --rw=randread --filename=/dev/nullb1 --time_based --output-format=json)
named database fio "${reads[@]}" --name=database --bs=4k --thinktime=16ms --runtime=7 --output=database.json &
database=$!
named backup fio "${reads[@]}" --name=backup --bs=64k --iodepth=32 --startdelay=3 --runtime=2 --output=backup.json &
backup=$!
sleep 4
kill -STOP "$perf"
wait $backup
kill -CONT "$perf"
wait $database
stop_perf
stop_instances neighbour overwritten
kill $slow_reader
stop_recorder
for name in neighbour overwritten; do cat $tracing/instances/$name/trace >"$scratch/$name.txt"; done
perf script -i "$scratch/perf.data" --show-lost-events >"$scratch/perf_lost.txt" 2>&1

for snooper in "${snoopers[@]}"; do
  # iosnoop's awk holds back its last lines until the cat before it ends.
  if reader=$(pgrep --session "$snooper" --exact cat); then kill "$reader"; else kill -INT -- "-$snooper"; fi
done
wait "${snoopers[@]}" || true

# trace-cmd would stop iosnoop's tracing.
trace-cmd extract -B report -o "$scratch/trace.dat" >/dev/null
trace-cmd report -i "$scratch/trace.dat" >"$scratch/report.txt"
trace-cmd report -i "$scratch/trace.dat" -N -t >"$scratch/report_ns.txt"
trace-cmd report -i "$scratch/trace.dat" -l >"$scratch/report_latency.txt"
trace-cmd report -i "$scratch/trace.dat" -R >"$scratch/report_raw.txt"
trace-cmd extract -B overwritten -o "$scratch/overwritten.dat" >/dev/null
trace-cmd report -i "$scratch/overwritten.dat" >"$scratch/report_overwritten.txt"
cp "$scratch"/*.txt .
