#!/usr/bin/env bash
# Processes with titles, with secrets in their arguments, with threads, and with short lives.
source ./lib.sh

new_disk 200
new_file_system ext4 "$device"
python=$(renamed server /usr/bin/python3)
start_recorder rec --device "$device" --vfs-min 0 --wait-min 0

began=$SECONDS
declare -A pids
# start ROLE [ARGUMENT...]: it writes to a file of that name, and stays.
start() {
  TOKEN=hunter2-in-the-environment in_background "$1" "$python" -S processes.py "$folder" "$@"
  pids[$1]=$job
}
start titled
start plain --password hunter2-as-an-argument
start joined hunter2-joined --password=hunter2-joined
start threaded
for role in "${!pids[@]}"; do await test -s "$folder/$role.pid"; done
# The titled one's child writes while it still has its parent's title.
await test -s "$folder/forked.pid"
pids[forked]=$(<"$folder/forked.pid")
on_exit kill "${pids[forked]}"
for role in "${!pids[@]}"; do
  read -r parent program < <(ps -o ppid=,comm= -p "${pids[$role]}")
  fact "$role" "${pids[$role]},$program,$parent,$(ps -o comm= -p "$parent")"
  fact "$role command" "$(ps -ww -o args= -p "${pids[$role]}")"
done

# These are gone before the recorder can look, and before their pages are written.
kill -STOP "$recorder"
# shellcheck disable=SC2016
"$(renamed nightly bash)" -c 'for copy in 1 2 3; do
  dd if=/dev/zero of="$0/copy$copy" bs=64k count=4 status=none & wait $! && echo "copy$copy=$!,dd,$$,$(</proc/$$/comm)"
done' "$folder" >>facts
kill -CONT "$recorder"
# A new process's title is read again after half its age.
sleep $((3 + (SECONDS - began) / 2))
sync --file-system "$folder"
stop_recorder
