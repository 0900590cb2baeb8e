"""Measures how long a guest is kept off the host's CPU, from the accounts that held_off.rs reads."""

import contextlib
import os
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

SAMPLE_PERIOD_S = 0.25
# What reading /proc raises for a process that has just ended.
ENDED = (FileNotFoundError, ProcessLookupError)

# The time of each, and the seconds lost since the one before.
Samples = list[tuple[float, float]]


def watch(process: subprocess.Popen[bytes], folders: list[Path]) -> dict[Path, Samples]:
    """Until the process ends. It samples while a recorder runs in one of the folders."""
    samples: dict[Path, Samples] = {folder: [] for folder in folders}
    last: tuple[Counter[str], Counter[str]] | None = None
    while process.poll() is None:
        folder = next((folder for folder in folders if (folder / ".recording").exists()), None)
        now = (run_queue_ns(process.pid), steal_ns()) if folder else None
        if folder and now and last:
            # Threads wait side by side, so only the worst counts.
            worst_ns = (max((new - old).values(), default=0) for new, old in zip(now, last, strict=True))
            samples[folder].append((time.time(), sum(worst_ns) / 1e9))
        last = now
        time.sleep(SAMPLE_PERIOD_S)
    return samples


def worst_second(samples: Samples) -> float:
    return max((sum(lost for at, lost in samples if end - 1 < at <= end) for end, _ in samples), default=0)


def run_queue_ns(process: int) -> Counter[str]:
    """For each thread of the process and its descendants."""
    waits: Counter[str] = Counter()
    for member in family(process):
        with contextlib.suppress(*ENDED):
            for task in Path(f"/proc/{member}/task").iterdir():
                waits[task.name] = int((task / "schedstat").read_text().split()[1])
    return waits


def family(process: int) -> list[int]:
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(*ENDED):
            # The state and the parent follow the name, which may itself hold parentheses.
            parent = Path(f"/proc/{name}/stat").read_bytes().rsplit(b") ", 1)[1].split()[1]
            children[int(parent)].append(int(name))
    members = [process]
    for member in members:
        members.extend(children[member])
    return members


def steal_ns() -> Counter[str]:
    tick_ns = 10**9 // os.sysconf("SC_CLK_TCK")
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines()[1:])
    return Counter({row[0]: int(row[8]) * tick_ns for row in rows if row[0].startswith("cpu")})
