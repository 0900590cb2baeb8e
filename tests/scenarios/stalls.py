"""The calls of stalls.sh. Prints the thread's name and the nanoseconds of each.

Usage: stalls.py FOLDER LINK_TO_IT SPARE_DEVICE
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import struct
import sys
import threading
import time
from collections.abc import Callable

FIFREEZE, FITHAW, FITRIM, BLKDISCARD = 0xC0045877, 0xC0045878, 0xC0185879, 0x1277
PR_SET_NAME, MAP_32BIT = 15, 0x40
HOLD_SECONDS = 0.7

folder, link, spare = sys.argv[1:]
libc = ctypes.CDLL(None)


def call(name: str, function: Callable[..., object], *arguments: object) -> None:
    libc.prctl(PR_SET_NAME, name.encode())
    start_ns = time.monotonic_ns()
    with contextlib.suppress(OSError):
        function(*arguments)
    elapsed_ns = time.monotonic_ns() - start_ns
    libc.prctl(PR_SET_NAME, b"other")
    os.write(1, f"{name},{elapsed_ns}\n".encode())


def unlink_32(path: str) -> None:
    """As a 32-bit program does it: push rbx; mov eax, 10; mov ebx, path; int 0x80; pop rbx; ret."""
    flags, access = mmap.MAP_PRIVATE | MAP_32BIT, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    page = mmap.mmap(-1, 4096, flags, access)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    code = b"\x53\xb8\x0a\0\0\0\xbb" + struct.pack("I", address + 64) + b"\xcd\x80\x5b\xc3"
    page.write(code.ljust(64) + path.encode())
    ctypes.CFUNCTYPE(ctypes.c_int)(address)()


def create(path: str) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR)


os.chdir(folder)
for name in ["cold", "deep", "deep/er", "empty"]:
    os.mkdir(name)
for name in ["cold/file", "deep/er/a", "b", "c", "d", "e", "f", "g", "h"]:
    os.close(create(name))
os.mkfifo("fifo")
root, deep = os.open(".", os.O_RDONLY), os.open("deep", os.O_RDONLY)
data, held, wanted = create("data"), create("lock"), create("lock")
fcntl.flock(held, fcntl.LOCK_EX)
whole_file = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
fcntl.fcntl(held, fcntl.F_OFD_SETLK, whole_file)

stalled: list[tuple[str, Callable[[], object]]] = [
    ("unlink", lambda: os.unlink(f"{folder}/deep/er/a")),
    ("unlink_linked", lambda: os.unlink(f"{link}/b")),
    ("unlink_at", lambda: os.unlink("../c", dir_fd=deep)),
    ("unlink_32", lambda: unlink_32(f"{folder}/d")),
    ("rmdir", lambda: os.rmdir("empty")),
    ("rename", lambda: os.rename("./e", "renamed")),
    ("truncate", lambda: os.truncate("f", 10)),
    ("chmod", lambda: os.chmod(f"{link}/g", 0o600)),
    ("mkdir", lambda: os.mkdir("deep/new")),
    ("symlink", lambda: os.symlink("/nowhere", "pointer", dir_fd=deep)),
    ("link", lambda: os.link("h", "second")),
    ("open", lambda: create("deep/er/made")),
    ("ftruncate", lambda: os.ftruncate(data, 10)),
    ("fallocate", lambda: os.posix_fallocate(data, 0, 4096)),
    ("futimens", lambda: os.utime(data)),
    ("flock", lambda: fcntl.flock(wanted, fcntl.LOCK_EX)),
    ("fcntl", lambda: fcntl.fcntl(wanted, fcntl.F_OFD_SETLKW, whole_file)),
    ("fifo", lambda: os.open("fifo", os.O_RDONLY)),
]
call("freezer", fcntl.ioctl, root, FIFREEZE)
try:
    call("late_freezer", fcntl.ioctl, root, FIFREEZE)
    threads = [threading.Thread(target=call, args=each) for each in stalled]
    for thread in threads:
        thread.start()
    time.sleep(HOLD_SECONDS)
finally:
    call("thawer", fcntl.ioctl, root, FITHAW)
os.close(held)
os.open("fifo", os.O_WRONLY)
for thread in threads:
    thread.join()

call("trimmer", fcntl.ioctl, root, FITRIM, struct.pack("3Q", 0, 1 << 20, 0))
call("discarder", fcntl.ioctl, os.open(spare, os.O_WRONLY), BLKDISCARD, struct.pack("2Q", 0, 1 << 20))

# The file system runs out of inodes, and then a loop goes on trying.
os.mkdir("many")
with contextlib.suppress(OSError):
    for number in range(10_000):
        os.mknod(f"many/{number}")
call("full_open", create, f"{link}/deep/no room")
call("full_mkdir", os.mkdir, "no room")
libc.prctl(PR_SET_NAME, b"full_loop")
for _ in range(2000):
    libc.mkdir(b"no room", 0)
