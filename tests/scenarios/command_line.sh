#!/usr/bin/env bash
# How the recorder starts, rotates, ends and refuses.
source ./lib.sh

new_loop 256M
fact device "$device"

record=(./iorec record --device "$device")
unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)

outcome check ./iorec check
outcome check_unprivileged "${unprivileged[@]}" ./iorec check
outcome record_unprivileged "${unprivileged[@]}" "${record[@]}" --out unprivileged
outcome unknown_device ./iorec record --device no-such-disk --out unknown
outcome unknown_cgroup "${record[@]}" --cgroup /no/such/cgroup --out unknown
outcome not_a_folder "${record[@]}" --out facts
outcome duration "${record[@]}" --out idle --duration 300ms
outcome command "${record[@]}" --out command -- sh -c "dd if=/dev/$device of=/dev/null count=7 iflag=direct; exit 3"
outcome no_command "${record[@]}" --out no_command -- no-such-command

start_recorder kept --device "$device" --rotate-size 64K --keep 1M --buffer 160M
outcome folder_in_use "${record[@]}" --out "$scratch/kept"
run_fio load "$device" --rw=randread --iodepth=8 --number_ios=200000 --io_size=1G
stop_recorder

# It is told that there are 256 CPUs, and is held up while one of them does a thousand reads.
echo 0-255 >"$scratch/online"
cat >burst.sh <<EOF
kill -STOP \$PPID
taskset --cpu-list 0 dd if=/dev/$device of=/dev/null bs=4k count=1000 iflag=direct status=none
kill -CONT \$PPID
EOF
# shellcheck disable=SC2016 # The inner shell expands them.
outcome many_cpus unshare --mount sh -c 'mount --bind "$0" /sys/devices/system/cpu/online && exec "$@"' \
  "$scratch/online" "${record[@]}" --out many_cpus --probes block -- sh burst.sh
