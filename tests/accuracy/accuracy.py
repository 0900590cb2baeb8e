#!/usr/bin/env python3
"""Measures how often the first finding of `ioquery diagnose` is right. docs/testing.md describes it."""

import argparse
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from draw import Draw, draw_from
from judge import judge, report
from record import Truth, record

MOST_IN_A_GUEST = 8


def seeds_in(text: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    seeds = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
    if not seeds:
        raise argparse.ArgumentTypeError(f"{text!r} is not a seed or a range of them, such as 1-100")
    return seeds


def program(text: str) -> Path:
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a program")
    return Path(path).resolve()


def count(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    recording = steps.add_parser("record", help="stage the seeds that the folder lacks, or has only held off")
    recording.add_argument("--iorec", type=program, required=True)
    recording.add_argument("--seeds", type=seeds_in, required=True, metavar="FIRST-LAST")
    judging = steps.add_parser("judge", help="diagnose the runs in the folder")
    judging.add_argument("--ioquery", type=program, required=True)
    judging.add_argument("--seeds", type=seeds_in, metavar="FIRST-LAST", help="default: all that it has")
    judging.add_argument("--count-held-off", action="store_true", help="count the runs of a busy host too")
    for step in (recording, judging):
        step.add_argument(
            "--jobs", type=count, default=len(os.sched_getaffinity(0)), help="default: the cores"
        )
        step.add_argument("folder", type=Path)
    return parser.parse_args()


def is_recorded(run: Path) -> bool:
    return (run / "truth.json").exists() and Truth.read(run).reason_apart() != "held off"


def batches_of(seeds: range, folder: Path) -> list[list[Draw]]:
    """The draws that the folder lacks, in lists that can share a guest."""
    batches: list[list[Draw]] = []
    for draw in (draw_from(seed) for seed in seeds if not is_recorded(folder / f"seed-{seed}")):
        with_room = (b for b in batches if b[0].kernel == draw.kernel and len(b) < MOST_IN_A_GUEST)
        if batch := next(with_room, None):
            batch.append(draw)
        else:
            batches.append([draw])
    return batches


def runs_in(folder: Path, seeds: range | None) -> list[Path]:
    if seeds:
        return [folder / f"seed-{seed}" for seed in seeds]
    return sorted(folder.glob("seed-*"), key=lambda run: (len(run.name), run.name))


def main() -> None:
    arguments = parse_arguments()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        if arguments.step == "record":
            arguments.folder.mkdir(parents=True, exist_ok=True)
            batches = batches_of(arguments.seeds, arguments.folder)
            list(pool.map(lambda draws: record(draws, arguments.folder, arguments.iorec), batches))
            return
        runs = runs_in(arguments.folder, arguments.seeds)
        if not runs:
            sys.exit(f"accuracy: {arguments.folder} has no runs")
        verdicts = list(pool.map(lambda run: judge(run, arguments.ioquery, arguments.count_held_off), runs))
    sys.exit(0 if report(verdicts) else 1)


if __name__ == "__main__":
    main()
