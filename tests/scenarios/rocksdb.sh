# shellcheck shell=bash
# RocksDB, as db_bench drives it.
source ./servers.sh
source ./db_bench.sh

# new_rocksdb OPTION...: in $folder. Its levels are so large that only the number of files starts a compaction.
new_rocksdb() {
  bench=(db_bench --db "$folder/rocksdb" --compression_type none --max_bytes_for_level_base $((8 << 30)))
  "${bench[@]}" "$@" &>fill.log
}

# fill_rocksdb: leaves three large files that overlap in level 0. A fourth would start a compaction.
fill_rocksdb() {
  local keys=$(($(sized 8 400) * 16))
  new_rocksdb --benchmarks fillrandom,flush,overwrite,flush,overwrite,flush --num $((keys * 100)) --writes $keys \
    --value_size 65536 --disable_wal --disable_auto_compactions --write_buffer_size $((1 << 30))
}

# start_writes SECONDS: one thread syncs each write, at a rate that fills its memtable in that time.
start_writes() {
  local bytes_per_s=$(($(sized 10 200) * 4096))
  "${bench[@]}" --benchmarks overwrite --use_existing_db --sync --num 1000000 --value_size 4080 --duration 300 \
    --benchmark_write_rate_limit $bytes_per_s --write_buffer_size $((bytes_per_s * $1)) \
    --histogram --slow_usecs 0 >/dev/null 2> >(log_writes >"$scratch/client.log") &
  client=$!
  on_exit "jobs -p | grep -qx $client && kill $client && wait $client"
  await test -s "$scratch/client.log"
}

finish_writes() {
  kill "$client"
  wait "$client" || true
  stop_recorder
  cp "$scratch/client.log" "$folder/rocksdb/LOG" .
}

# time_of EVENT: when RocksDB first logged it.
time_of() { sed -En "/\"event\": \"$1\"/ { s/.*\"time_micros\": ([0-9]+)([0-9]{6}).*/\1.\2/p; q }" "$folder/rocksdb/LOG" | grep .; }
