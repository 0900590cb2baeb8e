#!/usr/bin/env bash
# One descriptor that stands for other things from one moment to the next, in a process with few
# descriptors and then with many.
source ./lib.sh

new_disk 10
new_file_system ext4 "$device"
for name in one two; do head -c 4096 /dev/zero >"$folder/$name"; done
sync -f "$folder"
./iorec check >check.txt
for name in rec brief; do
  [[ $name == rec ]] && least=0 || least=1s
  start_recorder $name --device "$device" --vfs-min "$least"
  python3 - "$folder" <<'PYTHON' 255<&-
import fcntl, mmap, os, sys
os.chdir(sys.argv[1])
page = mmap.mmap(-1, 4096)
page[0] = 1
for many in False, True:
    if many:
        os.dup2(0, 200)
    for _ in range(100):
        for name, flags, reads in ("one", os.O_DIRECT, 2), ("/dev/zero", 0, 2), ("two", os.O_DIRECT, 3):
            file = os.open(name, flags)
            for _ in range(reads):
                os.preadv(file, [page], 0)
            if name == "two":
                fcntl.fcntl(file, fcntl.F_SETFL, 0)
                os.preadv(file, [page], 4096)
            os.close(file)
        ends = os.pipe()
        os.write(ends[1], b"x")
        os.read(ends[0], 1)
        os.closerange(ends[0], ends[1] + 1)
PYTHON
  stop_recorder
done
