#!/usr/bin/env bash
# What the recorder, with its defaults, costs PostgreSQL under pgbench. The disk is a loop device in memory,
# so that nothing but the CPUs sets the pace.
source ./postgres.sh

new_loop 6G
new_file_system ext4 "$device"
start_postgres
pgbench --initialize --scale 20 --quiet 2>/dev/null

# transact NAME: adds its transactions a second, and their p99 in ms, to NAME.tps and NAME.p99.
transact() {
  sql CHECKPOINT
  pgbench --protocol prepared --client 4 --time 8 --log --log-prefix "$scratch/times" 2>/dev/null |
    awk '$1 == "tps" {printf "%d\n", $3}' >>"$scratch/$1.tps"
  cut -d' ' -f3 "$scratch"/times.* | sort -n | awk '{us[NR] = $1} END {printf "%.2f\n", us[int(NR * 0.99)] / 1000}' >>"$scratch/$1.p99"
  rm "$scratch"/times.*
}
spread() { sort -n "$scratch/$1" | awk '{all[NR] = $1} END {printf "%s (%s to %s)", all[(NR + 1) / 2], all[1], all[NR]}'; }

transact warming
for round in 1 2 3 4 5 6 7; do
  transact without
  start_recorder "pgbench$round" --device "$device"
  transact with
  kill -INT "$recorder"
  wait "$recorder"
done
for name in without with; do echo "$name iorec: $(spread $name.tps) transactions a second, p99 $(spread $name.p99) ms"; done
