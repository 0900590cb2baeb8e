#!/usr/bin/env bash
# Times the viewer in Chromium on 100 million synthetic events, beside DuckDB's query for one heat map.
#
#   viewer.sh IOQUERY
set -euo pipefail
# shellcheck source=tests/bench/measure.sh
source "$(dirname "$0")/measure.sh"
ioquery=$(realpath -e "$1")
"$root/scripts/install-browser"
use_environment notebooks

for shape in '32 4' '1024 1000'; do
  read -r depth cgroups <<<"$shape"
  echo "== Synthetic: the viewer on 100 million events at depth $depth from $cgroups cgroups"
  synthetic large 25000000 "$depth" "$cgroups" 70
  IOQUERY=$ioquery node "$root/tests/browser/viewer/benchmark.mjs" "$PWD/large"
  measure 'ioquery heatmap' "$ioquery" heatmap large
  runs=1 measure 'The export that DuckDB needs' "$ioquery" export large --table io --out tables
  python "$root/tests/bench/heat_map.py" tables
  rm -r large tables
done
