"""ledger.py FOLDER LOG MEBIBYTES: commits to SQLite, and logs when each commit began and how long it took.

On SIGUSR1, a thread of its own writes and syncs a file of that size, and then names it `compacted`.
"""

import os
import signal
import sqlite3
import sys
import threading
import time

folder, log_path, mebibytes = sys.argv[1:]


def compact() -> None:
    with open("/proc/thread-self/comm", "w") as name:
        name.write("compactor")
    block = bytes(1 << 20)
    with open(f"{folder}/compacting", "wb", buffering=0) as file:
        for _ in range(int(mebibytes)):
            file.write(block)
        os.fdatasync(file)
    os.rename(f"{folder}/compacting", f"{folder}/compacted")


signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=compact).start())
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
database = sqlite3.connect(f"{folder}/ledger.db", isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE entries (text)")
with open(log_path, "w", buffering=1) as log:
    while True:
        began = time.time()
        database.execute("INSERT INTO entries VALUES (zeroblob(200))")
        log.write(f"{began:.6f} {time.time() - began:.6f}\n")
        time.sleep(0.03)
