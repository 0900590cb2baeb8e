#!/usr/bin/env bash
# Control: etcd takes puts at a steady rate.
source ./etcd.sh

new_data_disk
start_etcd
record_data_disk etcd_healthy
start_puts
sleep 10
finish_puts
