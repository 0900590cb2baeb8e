#!/usr/bin/env bash
# RocksDB's own thread compacts level 0, past its synced writes.
source ./rocksdb.sh

new_data_disk
fill_rocksdb
# Writeback throttling would spare the commits most of it.
! in_guest || echo 0 >"/sys/block/$device/queue/wbt_lat_usec"
record_data_disk rocksdb_compaction
start_writes 7
sleep 6
await grep -q compaction_finished "$folder/rocksdb/LOG"
sleep 3
finish_writes
since=$(time_of compaction_started)
until=$(time_of compaction_finished)
note_trouble rocksdb "$since" "$until"
note_loss db_bench
