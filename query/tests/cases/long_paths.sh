#!/bin/bash
# Makes the recording long_paths, as root: long_paths.sh IOREC OUT
set -euo pipefail
work=$(mktemp -d)
truncate -s 32M "$work/image"
mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 "$work/image"
device=$(losetup --find --show "$work/image")
trap 'umount /mnt/paths; rmdir /mnt/paths; losetup -d "$device"; rm -r "$work"' EXIT
mkdir /mnt/paths
mount "$device" /mnt/paths

"$1" record --device "$device" --out "$2" --host-name paths --vfs-min 0 -- python3 -c '
import os
for name, levels in [("s", 1), ("w" * 249, 100), ("d", 140)]:
    os.chdir("/mnt/paths")
    for _ in range(levels):
        os.mkdir(name)
        os.chdir(name)
    file = os.open("file", os.O_WRONLY | os.O_CREAT)
    os.write(file, bytes(4096 * levels))
    os.fsync(file)
'
