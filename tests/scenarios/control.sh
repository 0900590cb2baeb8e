#!/usr/bin/env bash
# A recorder as a service: its config file, manager, privileges, status and snapshots.
source ./lib.sh

new_loop 256M
start_load --rate_iops=8000
in_background manager socat -u "UNIX-RECV:$scratch/notify" -
await test -S "$scratch/notify"
printf 'keep = "2M"\r\nkeep-snapshots = "512K"\r\nrotate = "1h"\r\nhost-name = "db 1"\r\n' >iorec.toml
NOTIFY_SOCKET=$scratch/notify WATCHDOG_USEC=400000 start_recorder rec --device "$device" --config iorec.toml
out=(--out "$scratch/rec")

await has segments_total -ge 6
named marker dd if="/dev/$device" of=/dev/null bs=4k count=3 iflag=direct status=none
first=$(./iorec snapshot "${out[@]}" --note $'look \e[2J here')
fact links "$(stat --format=%h "$first"/*/*.segment.parquet | sort -u)"
fact capabilities "$(awk '/^Cap(Prm|Eff)/ {print $2}' "/proc/$recorder"/task/*/status | sort -u)"
chmod o+x "$scratch"
cp iorec "$scratch/iorec"
outcome stranger setpriv --reuid=65534 --regid=0 --clear-groups "$scratch/iorec" snapshot "${out[@]}"
# The socket's permissions are not all that guards it.
chmod 666 "$scratch/rec/.control"
outcome stranger_let_in setpriv --reuid=65534 --regid=0 --clear-groups "$scratch/iorec" snapshot "${out[@]}"
chmod 600 "$scratch/rec/.control"
fact world_readable "$(find "$scratch/rec" -perm /o+rwx | wc -l)"

await has written_bytes_total -ge 3000000
cp -r "$first" first
outcome status ./iorec status "${out[@]}"
outcome list ./iorec snapshot list "${out[@]}"
kill -USR1 "$recorder"
await grep -q 'snapshot .*/0002-' "$scratch/rec.log"
await_segments 6
./iorec snapshot "${out[@]}" >/dev/null
await grep -q 'deleted snapshot 0001' "$scratch/rec.log"
fact snapshot_bytes "$(du --summarize --block-size=1 "$scratch/rec/snapshots" | cut -f1)"
outcome delete ./iorec snapshot delete 3 "${out[@]}"
outcome delete_again ./iorec snapshot delete 3 "${out[@]}"
fact before_metrics "$(date +%s)"
outcome metrics ./iorec status "${out[@]}" --format prometheus
stop_recorder
outcome stopped_metrics ./iorec status "${out[@]}" --format prometheus
fact after_metrics "$(date +%s)"
outcome stopped ./iorec status "${out[@]}"
await grep -q STOPPING manager.log

outcome terminal script --quiet --return --command "TERM=xterm ./iorec record --device $device --out $scratch/live --duration 2500ms" /dev/null

# The host, as these two runs see it, gets its name during the first.
renamed=(./iorec record --device "$device" --out "$scratch/renamed")
outcome nameless unshare --uts sh -c 'hostname localhost && exec "$@"' - "${renamed[@]}" -- hostname db-2
outcome named unshare --uts sh -c 'hostname db-2 && exec "$@"' - "${renamed[@]}" --keep-for 1ms --duration 100ms
cp -r "$scratch/renamed" .
