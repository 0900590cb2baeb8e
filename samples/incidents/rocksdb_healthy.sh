#!/usr/bin/env bash
# Control: RocksDB syncs writes at a steady rate, and has nothing to compact.
source ./rocksdb.sh

new_data_disk
new_rocksdb --benchmarks fillseq --num 1
record_data_disk rocksdb_healthy
start_writes 5
sleep 10
finish_writes
note_loss db_bench
