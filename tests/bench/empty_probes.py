"""Attaches a probe that does nothing to each tracepoint given, until it is ended.

What that costs is the kernel's own work, and the least that any tracer can take there. For x86-64.
"""

import ctypes
import os
import signal
import struct
import sys

SYS_BPF = 321
PROG_LOAD, RAW_TRACEPOINT_OPEN = 5, 17
RAW_TRACEPOINT = 17
RETURN_ZERO = struct.pack("<QQ", 0xB7, 0x95)


def bpf(command: int, attributes: bytes) -> int:
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF, command, attributes, len(attributes))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def attach(tracepoint: str) -> None:
    buffers = [ctypes.create_string_buffer(it) for it in (RETURN_ZERO, b"MIT", tracepoint.encode())]
    code, licence, name = map(ctypes.addressof, buffers)
    program = bpf(PROG_LOAD, struct.pack("<IIQQ", RAW_TRACEPOINT, len(RETURN_ZERO) // 8, code, licence))
    bpf(RAW_TRACEPOINT_OPEN, struct.pack("<QI", name, program))


if __name__ == "__main__":
    for given in sys.argv[1:]:
        attach(given)
    print("attached", flush=True)
    signal.pause()
