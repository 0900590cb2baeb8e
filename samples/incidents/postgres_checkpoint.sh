#!/usr/bin/env bash
# A checkpoint writes all that a load left dirty, past PostgreSQL's commits.
source ./postgres.sh

new_data_disk
# A fast disk would hide the writes if they were flushed as they are made.
start_postgres -c checkpoint_flush_after="$(sized 256kB 0)"
load_table "$(sized 16 900)"
record_data_disk postgres_checkpoint
start_pgbench
sleep 5
trouble checkpointer sql CHECKPOINT
sleep 3
finish_pgbench
