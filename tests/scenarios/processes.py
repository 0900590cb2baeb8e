"""Plays a role of processes.sh: writes FOLDER/ROLE and then FOLDER/ROLE.pid, and waits to be ended.

Usage: processes.py FOLDER ROLE [ARGUMENT...]
"""

import _thread
import ctypes
import os
import sys
import time

FOLDER, ROLE = sys.argv[1:3]
PR_SET_NAME = 15


def set_title(title: str) -> None:
    """Overwrites the arguments, as setproctitle does."""
    with open("/proc/self/stat") as stat:
        start, end = map(int, stat.read().rpartition(")")[2].split()[45:47])
    ctypes.memmove(start, title.encode().ljust(end - start, b"\0"), end - start)


def write(name: str) -> None:
    with open(f"{FOLDER}/{name}", "wb") as file:
        file.write(bytes(1 << 18))


def announce(name: str) -> None:
    with open(f"{FOLDER}/{name}.pid", "w") as file:
        file.write(str(os.getpid()))


def write_from_thread() -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"flush-1")
    write(ROLE)
    announce(ROLE)


if ROLE == "titled":
    set_title("server: alice shop 192.0.2.7(5123)")
elif ROLE == "joined":
    set_title(" ".join(["server", *sys.argv[3:]]))

if ROLE == "threaded":
    _thread.start_new_thread(write_from_thread, ())
else:
    write(ROLE)
    announce(ROLE)

if ROLE == "titled" and os.fork() == 0:
    write("forked")
    time.sleep(0.3)
    set_title("server: checkpointer")
    announce("forked")
time.sleep(3600)
