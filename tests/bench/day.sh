#!/usr/bin/env bash
# Makes the thinned past of a synthetic day, at 50,000 IOPS from 200 cgroups, and times ioquery over it.
#
#   day.sh IOQUERY [DAY]
#
# DAY is a folder that keeps the day for the next time, as making it takes minutes.
set -euo pipefail
ioquery=$(realpath "$1") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
day=$(realpath "${2:-$work/day}")

echo '== Synthetic: the thinned past of a day, in the default budget'
if [[ ! -d $day/thinned ]]; then
  (cd "$(dirname "$0")" && cargo run --quiet --locked --release --package iorec-thin --example synthetic_day -- "$day")
fi
echo "on disk: $(du --summarize --block-size=1M "$day" | cut -f1) MiB"
cd "$work"

# measure COMMAND [FLAG...]: the median of three runs. The last one's output is left in `answer`.
measure() {
  for _ in 1 2 3; do
    command time --format='%e %M' --output=measured "$ioquery" "$1" "$day" "${@:2}" >answer 2>errors ||
      { cat errors >&2 && return 1; }
    cat measured
  done | sort -n | awk -v name="$*" 'NR == 2 {printf "%s: %.2f s, %d MiB\n", name, $1, $2 / 1024}'
}
measure incidents
measure latency
measure top --by cgroup
measure diagnose --format json

for cause in slow_device noisy_neighbour; do
  python3 -c 'import json, sys; sys.exit(all(it["cause"] != sys.argv[1] for it in json.load(sys.stdin)["findings"]))' \
    "$cause" <answer || { echo "diagnose did not find the planted $cause" >&2 && exit 1; }
done
echo 'diagnose found both planted incidents'
