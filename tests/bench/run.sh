#!/usr/bin/env bash
# Measures iorec and ioquery beside blktrace and btt. docs/performance.md explains the method.
#
#   run.sh FOLDER_WITH_BOTH_PROGRAMS [soak]
#
# $EARLIER may be another release's ioquery, to time beside this one.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
tests=$(realpath "$(dirname "$0")/..") programs=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$programs/iorec" "$tests"/scenarios/{lib,servers,postgres}.sh "$tests"/bench/{*.sh,empty_probes.py} "$work"
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

if [[ ${2:-} == soak ]]; then
  cd "$work" && as_root bash soak.sh
  exit
fi

echo '== Instructions added to each of a million reads, in a Linux 6.1 guest'
ICOUNT=1 GUEST_TIMEOUT=1800 "$tests/guest" 6.1 "$work" instructions.sh
ICOUNT=1 GUEST_TIMEOUT=1800 "$tests/guest" 6.1 "$work" sleeps.sh
echo '== The same with 32 reads in flight'
ICOUNT=1 GUEST_TIMEOUT=1800 "$tests/guest" 6.1 "$work" depth.sh
cd "$work"
echo "bytes for each read: blktrace $(($(cat nullb0.blktrace.* | wc -c) / 1000000))," \
  "iorec $(cat rec/*/* | wc -c | awk '{printf "%.1f", $1 / 1e6}')"

echo '== The same with the older probes, in a Linux 5.10 guest'
ICOUNT=1 GUEST_TIMEOUT=1800 "$tests/guest" 5.10 "$work" older.sh

"$tests/bench/queries.sh" "$programs/ioquery"
"$tests/bench/viewer.sh" "$programs/ioquery"
"$tests/bench/day.sh" "$programs/ioquery"

echo '== Encoding alone on one core, on synthetic records'
core=$(awk '$1 == "Cpus_allowed_list:" {print $2 + 0}' /proc/self/status)
encode=(cargo bench --quiet --locked --package iorec-tracker --bench encode)
(cd "$tests" && "${encode[@]}" --no-run && taskset --cpu-list "$core" "${encode[@]}")

echo '== The record loop of a large host, on synthetic records'
(cd "$tests" && cargo bench --quiet --locked --package iorec --bench replay)

echo '== Memory with 1,000 devices and cgroups, in a Linux 6.1 guest'
GUEST_TIMEOUT=1800 "$tests/guest" 6.1 "$work" crowd.sh

echo '== Real time on this kernel, on a loop device in memory'
cp "$programs/ioquery" .
as_root bash loop.sh
echo '== Bytes for each read of a sparse 1 TiB loop device, by scheduler and jobs'
as_root bash size.sh
echo '== PostgreSQL under pgbench: medians and ranges of seven alternating runs'
cp "$("$tests/../scripts/install-cluster")" cluster.tar
as_root bash pgbench.sh
