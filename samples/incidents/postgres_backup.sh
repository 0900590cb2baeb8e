#!/usr/bin/env bash
# pg_basebackup copies a cluster onto its own disk, past its commits.
source ./postgres.sh

new_data_disk
start_postgres
load_table "$(sized 12 900)"
sql CHECKPOINT
record_data_disk postgres_backup
start_pgbench
sleep 5
trouble pg_basebackup pg_basebackup --pgdata "$folder/backup" --checkpoint fast --no-manifest \
  --format "$(sized tar plain)" --wal-method "$(sized none stream)"
# It first waits for a checkpoint, whose cost is the checkpointer's.
loss_since=$(date +%s.%N --date "$(grep 'checkpoint complete' postgres.log | tail -n 1 | cut -d ' ' -f 1-3)")
sleep 3
finish_pgbench
