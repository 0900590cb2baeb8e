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

# beside EARLIER LATER WORD...: runs the two programs in turn with those words, as the machine's speed drifts.
beside() {
  local run program
  for ((run = 0; run < 3; run++)); do
    for program in "$1" "$2"; do runs=1 measure run "$program" "${@:3}" | tr '\n' ' '; done | awk '{print $7 / $2, $0}'
  done | sort -n | awk -v name="$3" '
    {ratio[NR] = $1}
    NR == 2 {printf "%s: %s s, %s MiB; the earlier one: %s s, %s MiB", name, $8, $10, $3, $5}
    END {printf "; ratio %.2f (%.2f to %.2f)\n", ratio[2], ratio[1], ratio[3]}'
}

# synthetic FOLDER IOS DEPTH CGROUPS SEGMENTS
synthetic() {
  local folder=$PWD/$1
  (cd "$root" && cargo bench --quiet --locked --package iorec-tracker --bench encode -- "${@:2}" "$folder")
}
