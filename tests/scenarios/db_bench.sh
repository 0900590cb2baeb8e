# shellcheck shell=bash

# log_writes: with --histogram --slow_usecs 0, db_bench prints how long each write took, but not when.
# This reads that, and prints when each began and its length, in seconds.
log_writes() {
  local line took began
  while read -r -d $'\r' line; do
    [[ $line == *'long op: '* ]] || continue
    line=${line##*long op: }
    took=${line%% *}
    began=$((${EPOCHREALTIME//[.,]/} - took))
    printf '%d.%06d %d.%06d\n' $((began / 10 ** 6)) $((began % 10 ** 6)) $((took / 10 ** 6)) $((took % 10 ** 6))
  done
}
