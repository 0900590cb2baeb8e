# shellcheck shell=bash disable=SC2154
# The programs that suffer, each in the unit `database` and with a log of its own, and the load beside them.

# start_fio_victim TARGET OPTION...
start_fio_victim() {
  hold_fio load database "$@" --continue_on_error=all --group_reporting --output-format=json \
    --output="$scratch/victim.json" --write_lat_log="$scratch/victim" --log_unix_epoch=1
  victim_job=$job
}

stop_victim() {
  # An error can end it sooner.
  kill "$victim_job" || true
  wait "$victim_job" || true
  cp "$scratch"/victim[._]* .
}

prepare_reader() { new_data "$table" 4; }
start_reader() { start_fio_victim "$table" --size=4M --thinktime=10ms; }

prepare_workers() { prepare_reader; }
start_workers() { start_fio_victim "$table" --size=4M --thinktime=40ms --numjobs=4; }

prepare_crowd() { prepare_reader; }
start_crowd() { start_fio_victim "$table" --size=4M --numjobs=16 --thread; }

prepare_cached_reader() {
  new_file "$table" 16
  run database cat "$table" >/dev/null
}
start_cached_reader() { start_fio_victim "$table" --direct=0 --invalidate=0 --thinktime=3ms; }

# fio logs no time for a sync, so each write is synchronous.
prepare_committer() { :; }
start_committer() { start_fio_victim /srv/log "${commits[@]}" --fsync=0 --sync=1 --thinktime=20ms; }

prepare_logger() { new_file /srv/log 1; }
start_logger() { start_fio_victim /srv/log --direct=0 --rw=write --size=1M --thinktime=20ms; }

prepare_sqlite() { :; }
start_sqlite() {
  mebibytes_in $((severity + 1))
  launch database python3 -S ledger.py /srv "$scratch/victim.log" "$mebibytes"
  victim_job=$job
  await test -s "$scratch/victim.log"
  hold "$job"
}

prepare_db_bench() { :; }
start_db_bench() {
  launch database db_bench --db /srv/rocksdb --benchmarks fillrandom --sync --value_size 1008 --duration 300 \
    --benchmark_write_rate_limit 10240 --write_buffer_size $((4 << 20)) --histogram --slow_usecs 0 \
    >/dev/null 2> >(log_writes >"$scratch/victim.log")
  victim_job=$job
  await test -s "$scratch/victim.log"
  hold "$job"
}

start_none() { :; }
start_monitor() {
  local target=/srv/metrics
  [[ $file_system != raw ]] || target=$bulk
  new_data "$target" 1
  hold_fio load monitor "$target" --size=1M --bs=16k --thinktime=50ms --continue_on_error=all
}
# It writes a little through the cache, and syncs twice a second.
start_shipper() {
  local target=/srv/shipped
  [[ $file_system != raw ]] || target=$bulk
  hold_fio load shipper "$target" --direct=0 --rw=write --bs=16k --size=2M --fallocate=none --fdatasync=5 \
    --thinktime=100ms --continue_on_error=all
}
