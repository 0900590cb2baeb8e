#!/bin/bash
# Makes the recording commits and its program's own log, as root: commits.sh IOREC OUT LOG
set -euo pipefail
work=$(mktemp -d /dev/shm/commits.XXXXXX)
truncate -s 128M "$work/image"
mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 "$work/image"
device=$(losetup --find --show "$work/image")
trap 'umount /mnt/commits; rmdir /mnt/commits; losetup -d "$device"; rm -r "$work"' EXIT
mkdir /mnt/commits
mount "$device" /mnt/commits
mkdir /mnt/commits/{wal,data}
dd if=/dev/zero of=/mnt/commits/wal/log bs=1M count=16 conv=fsync status=none
dd if=/dev/zero of=/mnt/commits/data/table bs=1M count=1 conv=fsync status=none

# Its priority keeps waits for a CPU out of its own times.
"$1" record --device "$device" --out "$2" --host-name commits --probes block,vfs --rotate 3s -- chrt --fifo 10 python3 -c '
import os, sys, time
files = {name: os.open(f"/mnt/commits/{name}", os.O_WRONLY) for name in ["wal/log", "data/table"]}
lines = ["start_us,dur_ns,file,bytes"]
began = time.monotonic()
while (elapsed := time.monotonic() - began) < 7:
    name = "wal/log" if len(lines) % 10 else "data/table"
    is_large = name == "wal/log" and (3 < elapsed < 5 or len(lines) % 25 == 1)
    size = os.pwrite(files[name], bytes(8 << 20 if is_large else 4096), 0)
    start_us, start_ns = time.time_ns() // 1000, time.monotonic_ns()
    os.fdatasync(files[name])
    lines.append(f"{start_us},{time.monotonic_ns() - start_ns},{name},{size}")
    time.sleep(0.02 if is_large else 0.008)
with open(sys.argv[1], "w") as log:
    print(*lines, sep="\n", file=log)
' "$3"
