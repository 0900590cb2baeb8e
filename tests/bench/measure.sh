# shellcheck shell=bash
# What the benchmarks of ioquery share. They write into the working folder.

# shellcheck source=tests/notebooks/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../notebooks/environment.sh"

# measure NAME COMMAND...: the median of $runs runs.
runs=3
measure() {
  local run
  for ((run = 0; run < runs; run++)); do
    command time --format='%e %M' --output=measured "${@:2}" >/dev/null 2>errors || { cat errors >&2 && return 1; }
    cat measured
  done | sort -n | awk -v name="$1" -v middle=$((runs / 2 + 1)) 'NR == middle {printf "%s: %.2f s, %d MiB\n", name, $1, $2 / 1024}'
}
# synthetic FOLDER IOS DEPTH CGROUPS SEGMENTS
synthetic() {
  local folder=$PWD/$1
  (cd "$root" && cargo bench --quiet --locked --package iorec-tracker --bench encode -- "${@:2}" "$folder")
}
