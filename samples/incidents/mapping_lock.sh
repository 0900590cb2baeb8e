#!/usr/bin/env bash
# A profiler reads a server's mapped file through /proc, which keeps the server's memory map locked while the disk reads.
source ./stage.sh

new_disk 2000 mbps=4 max_sectors=128
mount_ext4 nullb0
new_file /srv/index 12
new_file /srv/table 1
echo 1024 >/sys/block/nullb0/queue/read_ahead_kb
cat >server.py <<'END'
import mmap, os, time
index = mmap.mmap(os.open("/srv/index", os.O_RDONLY), 0, prot=mmap.PROT_READ)
table = os.open("/srv/table", os.O_RDONLY)
with open("pid", "w") as file:
    print(os.getpid(), file=file)
while not os.path.exists("/dev/shm/stop"):
    with mmap.mmap(table, 4096, prot=mmap.PROT_READ) as page:
        page[0]
    time.sleep(0.01)
END
start_recorder mapping_lock
as server python3 -S server.py &
jobs_started+=($!)
await test -s pid
sleep 1
address=$(awk -F- '/srv.index/ {print $1}' "/proc/$(<pid)/maps")
as profiler dd "if=/proc/$(<pid)/mem" of=/dev/null bs=1M count=12 iflag=skip_bytes "skip=$((16#$address))" status=none
sleep 1
: >/dev/shm/stop
await_jobs
stop_recorder
