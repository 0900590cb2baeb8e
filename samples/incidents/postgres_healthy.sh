#!/usr/bin/env bash
# Control: PostgreSQL commits at a steady rate.
source ./postgres.sh

new_data_disk
start_postgres
record_data_disk postgres_healthy
start_pgbench
sleep 9
finish_pgbench
