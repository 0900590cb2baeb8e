# shellcheck shell=bash
# Some kernels now and then run no BPF program for a completion, and count no miss. This shows it
# without iorec: perf counts a device's block_rq_complete events, and so does a program of
# bpftrace's. Whatever the program's count lacks, the kernel withheld.
#
# lib.sh reads this file for the tests on the running kernel. A witness that cannot start proves
# nothing, so a failure then stands.

# start_witness DEVICE: until the scenario ends.
start_witness() {
  local files major minor count
  # shellcheck disable=SC2154 # lib.sh sets it.
  files=$(mktemp -d "$scratch/witness.XXXX")
  IFS=: read -r major minor <"/sys/block/$1/dev"
  local is_ours="dev==$((major << 20 | minor))"
  echo ready >"$files/ready"
  mkfifo "$files/stop"
  # perf runs within bpftrace, so that no event at either end can pass for a withheld one.
  count="$(command -v perf) stat --all-cpus --field-separator=, --event=block:block_rq_complete"
  count+=" --filter=$is_ours cat $files/ready $files/stop"
  # The subshell keeps it from the scenario's `wait`.
  (run_witness "tracepoint:block:block_rq_complete /args->$is_ours/ { @runs = count(); }" "$count" \
    >"$files/log" 2>&1 &)
  await grep -qsx -e ready -e ended "$files/log"
  on_exit stop_witness "$1" "$files"
}

# run_witness PROGRAM COMMAND: both tools need tracefs, which is mounted for them alone.
run_witness() {
  unshare --mount --propagation slave sh -c 'mount -t tracefs trace /sys/kernel/tracing; exec "$@"' - \
    bpftrace -e "$1" -c "$2" || true
  echo ended
}

# stop_witness DEVICE FILES
stop_witness() {
  await has_witness_ended "$2"
  cp "$2/log" "witness-$1.log"
  local events runs
  events=$(sed -En 's/^([0-9]+),.*block_rq_complete.*/\1/p' "$2/log")
  runs=$(sed -n 's/^@runs: //p' "$2/log")
  if [[ -n $events && -n $runs ]] && ((runs < events)); then
    echo "$((events - runs)) of $events completions on $1" >>skipped-runs
  fi
}
# Opening and closing the pipe ends its reader.
has_witness_ended() { : <>"$1/stop" && grep -qx ended "$1/log"; }
