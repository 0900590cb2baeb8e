#!/usr/bin/env bash
# Stages one draw in a guest: a quiet time, what is planted, and a quiet time again.
# shellcheck disable=SC2154 # The draw sets the variables.
source ./stage.sh
# shellcheck disable=SC1091 # record.py writes it.
source ./drawn.sh
source ./db_bench.sh
source ./programs.sh
source ./storage.sh
source ./victims.sh
source ./plants.sh

fact began "$EPOCHREALTIME"
new_storage
"prepare_$victim"
! declare -F "prepare_$plant" >/dev/null || "prepare_$plant"
! mountpoint -q /srv || sync --file-system /srv
fact at_prepared "$EPOCHREALTIME"
slow_down_disks
"start_$background"
"start_$victim"
fact at_victim "$EPOCHREALTIME"
# Under emulation, a load would make the recorder slow to start.
start_recorder recording
release_load
pause 0.3

fact quiet_since "$EPOCHREALTIME"
pause 2.5
fact since "$EPOCHREALTIME"
"$plant"
fact until "$EPOCHREALTIME"
pause 0.7

stop_recorder
speed_up_disks
stop_victim
fact ended "$EPOCHREALTIME"
