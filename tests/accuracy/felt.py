"""What the victim's own log says of the time in which something was planted."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

# The least that is an incident to whoever runs the victim.
LEAST_LOST_S = 0.5
LEAST_SLOWDOWN = 1.5


@dataclass
class Felt:
    quiet_mean_s: float
    slowdown: float
    lost_s: float
    errors: int

    def is_incident(self) -> bool:
        return self.errors > 0 or (self.lost_s >= LEAST_LOST_S and self.slowdown >= LEAST_SLOWDOWN)

    def __str__(self) -> str:
        errors = f", {self.errors} errors" if self.errors else ""
        return f"lost {self.lost_s:.1f} s, {self.slowdown:.1f}x {self.quiet_mean_s * 1000:.1f} ms{errors}"


def felt_in(folder: Path, quiet_since: float, since: float, until: float) -> Felt:
    quiet, bad = [], []
    for began, took in operations(folder):
        if began >= quiet_since and began + took < since:
            quiet.append(took)
        elif began + took >= since and began < until:
            bad.append(took)
    if not quiet:
        raise ValueError("the victim logged nothing in the quiet time")
    usual = fmean(quiet)
    return Felt(usual, fmean(bad or [usual]) / usual, sum(bad) - usual * len(bad), errors(folder))


def operations(folder: Path) -> Iterator[tuple[float, float]]:
    """When each began and how long it took, in seconds."""
    for log in folder.glob("victim.log"):
        for line in log.read_text().splitlines():
            began, took = map(float, line.split())
            yield began, took
    for log in folder.glob("victim_lat.*.log"):
        for line in log.read_text().splitlines():
            ended_ms, took_ns = map(int, line.split(",")[:2])
            yield ended_ms / 1e3 - took_ns / 1e9, took_ns / 1e9


def errors(folder: Path) -> int:
    path = folder / "victim.json"
    if not path.exists():
        return 0
    # fio's messages come before its results.
    text = path.read_text()
    results, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    return int(results["jobs"][0]["total_err"])
