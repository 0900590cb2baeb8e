# shellcheck shell=bash
# What incidents with real programs share. They run in a guest and on the running kernel.
if [[ -n ${MODULE_ROOT:-} ]]; then source ./stage.sh; else source ./lib.sh; fi
chmod go+x "$scratch"

# sized IN_A_GUEST ELSEWHERE: emulation affords about a tenth of the work.
sized() { if in_guest; then echo "$1"; else echo "$2"; fi; }

# new_data_disk: ext4 on a slow, narrow disk or, outside a guest, on the machine's own disk through a
# loop device, which caches writes until it is flushed. Sets $device and $folder.
new_data_disk() {
  if in_guest; then
    new_disk 12000 hw_queue_depth=2 size=1024
    echo mq-deadline >"/sys/block/$device/queue/scheduler"
    echo 128 >"/sys/block/$device/queue/nr_requests"
    ip link set lo up
  else
    local image
    image=$(mktemp /var/tmp/iorec-test.XXXXXX)
    on_exit rm "$image"
    new_loop 6G "$image"
  fi
  new_file_system ext4 "$device"
}

# record_data_disk NAME: once the data that was prepared is on the disk.
record_data_disk() {
  sync --file-system "$folder"
  ! in_guest || echo 64 >"/sys/block/$device/queue/max_sectors_kb"
  start_recorder "$1" --device "$device"
}

# stop_at_exit SIGNAL PID: before its file system is unmounted.
stop_at_exit() { on_exit "kill -$1 $2 && wait $2"; }

# trouble CULPRIT COMMAND...: runs it, and notes when. CULPRIT is a part of its name.
trouble() {
  local since=$EPOCHREALTIME
  "${@:2}"
  note_trouble "$1" "$since" "$EPOCHREALTIME"
}
# note_trouble CULPRIT SINCE UNTIL
note_trouble() {
  fact culprit "$1"
  fact since "$2"
  fact until "$3"
  period=("$2" "$3")
}
period=(0 0)

# note_loss VICTIM: what client.log shows, which has the start and the length of each operation, in
# seconds. Those that meet the trouble lost what they took beyond the mean of those before it.
# $loss_since leaves out a first part of the trouble.
note_loss() {
  fact victim "$1"
  awk -v since="${period[0]}" -v until="${period[1]}" -v loss_since="${loss_since:-0}" '
    $2 > worst { worst = $2 }
    !until || $1 + $2 < since { quiet++; quiet_s += $2; next }
    $1 < until && $1 + $2 >= loss_since { bad++; bad_s += $2 }
    END {
      printf "operations=%d\nquiet_mean_ns=%.0f\nworst_ns=%.0f\n", NR, 1e9 * quiet_s / quiet, 1e9 * worst
      if (until) printf "lost_ns=%.0f\n", 1e9 * (bad_s - bad * quiet_s / quiet)
    }' client.log >>facts
  in_guest || [[ ${period[1]} != 0 ]] || note_stalls
}

# The machine's own disk is shared, and may stall under a control.
note_stalls() {
  awk 'NR == FNR { all_s += $2; all++; next }
    $2 > 10 * all_s / all { stalled_s += $2 }
    END { printf "%.0f", 1e9 * stalled_s }' client.log client.log >stalled-ns
}
