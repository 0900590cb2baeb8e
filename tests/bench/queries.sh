#!/usr/bin/env bash
# Times ioquery beside btt and DuckDB, and on large synthetic recordings. The working folder has
# the million reads of instructions.sh.
#
#   queries.sh IOQUERY
set -euo pipefail
# shellcheck source=tests/bench/measure.sh
source "$(dirname "$0")/measure.sh"
ioquery=$1

echo '== Analysing that million'
measure 'blkparse -d + btt' sh -c 'blkparse -O -i nullb0 -d dump && btt -i dump'
measure 'ioquery breakdown' "$ioquery" breakdown rec
measure 'ioquery import + breakdown' "$ioquery" breakdown nullb0

echo '== Synthetic: percentiles by device over an export of 10 million I/Os'
synthetic medium 10000000 32 4 25
"$ioquery" export medium --table io --out tables 2>/dev/null
use_environment notebooks
for function in quantile_cont approx_quantile; do
  query="SELECT device, $function(q2c_ns, [0.5, 0.99, 0.999]) FROM 'tables/io/*/*/*.parquet' GROUP BY device"
  measure "DuckDB $function, with Python's start" python -c 'import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())' "$query"
done
measure "Python's start with DuckDB" python -c 'import duckdb'
percentiles='SELECT device, percentile(q2c_ns, [0.5, 0.99, 0.999])'
measure 'ioquery on the export' "$ioquery" sql tables "$percentiles FROM io GROUP BY device"
measure 'ioquery on the same files' "$ioquery" sql tables \
  "CREATE EXTERNAL TABLE files STORED AS PARQUET LOCATION 'tables/io/'; $percentiles FROM files GROUP BY device"
rm -r medium tables

echo '== Synthetic: one minute out of 8,640 segments'
synthetic day 8640000 2 4 8640
measure 'ioquery latency' "$ioquery" latency day --since '2026-01-01 03:00 UTC' --until '2026-01-01 03:01 UTC'
rm -r day

runs=1
for shape in '32 4' '1024 1000'; do
  read -r depth cgroups <<<"$shape"
  for millions in 10 100; do
    echo "== Synthetic: $millions million events at depth $depth from $cgroups cgroups"
    synthetic large $((millions * 250000)) "$depth" "$cgroups" $((millions * 7 / 10))
    measure diagnose "$ioquery" diagnose large
    ((millions > 10)) || measure 'diagnose --memory 256MiB' "$ioquery" diagnose large --memory 256MiB
    measure report "$ioquery" report large --out report.html
    if [[ -n ${EARLIER:-} ]] && ((millions == 100)); then
      beside "$EARLIER" "$ioquery" diagnose large
      beside "$EARLIER" "$ioquery" report large --out report.html
    fi
    echo "the report: $(($(wc -c <report.html) / 1024)) KiB"
    measure blame "$ioquery" sql large 'SELECT victim, sum(wait_ns) FROM blame GROUP BY victim'
    measure overlaps "$ioquery" sql large --memory 512MiB "SELECT right_sequence, count(*) FROM overlaps('io', 'segments') GROUP BY 1"
    rm -r large
  done
done
