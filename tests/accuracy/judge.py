"""Sets the first finding of each recorded run against its truth, and adds up the verdicts."""

import json
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from draw import KINDS
from record import Truth

LEAST_RIGHT = 0.90
MOST_CONFIDENTLY_WRONG = 0.03
MOST_FALSE_ALARMS = 0.02
# With more runs apart than this, those that are left are no fair sample.
MOST_APART = 0.25

COLUMNS = ["right", "wrong", "confidently wrong", "absent", "false alarm", "not felt", "held off"]
APART = ["not felt", "held off", "failed"]

Finding = dict[str, Any]


@dataclass
class Verdict:
    kind: str
    outcome: str
    line: str


def judge(folder: Path, ioquery: Path, counts_held_off: bool) -> Verdict:
    if not (folder / "truth.json").exists():
        return Verdict(
            "", "failed", f"{folder.name} failed: it was not staged to the end. See {folder / 'log'}"
        )
    truth = Truth.read(folder)
    command = [str(ioquery), "diagnose", str(folder / "recording"), "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        outcome, said = "wrong" if truth.draw.causes else "false alarm", f"an error: {result.stderr.strip()}"
    else:
        first = next(iter(json.loads(result.stdout)["findings"]), None)
        outcome, said = outcome_of(first, truth), describe(first)
    if reason := truth.reason_apart(counts_held_off):
        outcome, said = reason, f"{said} ({outcome})"
    line = f"{truth.draw.seed} {outcome}: {truth.draw}; {truth.felt}; said {said}"
    return Verdict(truth.draw.kind, outcome, line)


def outcome_of(first: Finding | None, truth: Truth) -> str:
    if not truth.draw.causes:
        return "false alarm" if first else "right"
    if not first:
        return "absent"
    if first["cause"] in truth.draw.causes and names_culprit(first, truth) and is_timely(first, truth):
        return "right"
    return "confidently wrong" if first["confidence"] == "high" else "wrong"


def names_culprit(finding: Finding, truth: Truth) -> bool:
    named = f"{finding['culprit']} {finding.get('process') or ''}"
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", named) for name in truth.draw.culprits)


def is_timely(finding: Finding, truth: Truth) -> bool:
    since, until = (datetime.fromisoformat(finding[key]).timestamp() for key in ("since", "until"))
    return since <= truth.until and until >= truth.since


def describe(finding: Finding | None) -> str:
    if not finding:
        return "nothing"
    blocked_s = (finding["blocked_ns"] or 0) / 1e9
    return "{cause} by {culprit} to {victim}, {confidence}".format_map(finding) + f", {blocked_s:.1f} s"


def report(verdicts: list[Verdict]) -> bool:
    """Prints the results, and says whether they are good enough."""
    for verdict in verdicts:
        if verdict.outcome != "right":
            print(verdict.line)
    print(f"\n{'':32}" + "  ".join(COLUMNS))
    for kind in KINDS:
        print_row(kind, Counter(verdict.outcome for verdict in verdicts if verdict.kind == kind))
    everything = Counter(verdict.outcome for verdict in verdicts)
    print_row("all", everything)

    counted = [verdict for verdict in verdicts if verdict.outcome not in APART]
    healthy = Counter(verdict.outcome for verdict in counted if verdict.kind == "healthy")
    incidents = Counter(verdict.outcome for verdict in counted if verdict.kind != "healthy")
    print()
    return all(
        [
            meets("incidents right", incidents["right"], incidents.total(), least=LEAST_RIGHT),
            meets(
                "incidents confidently wrong",
                incidents["confidently wrong"],
                incidents.total(),
                most=MOST_CONFIDENTLY_WRONG,
            ),
            meets(
                "healthy runs with an alarm", healthy["false alarm"], healthy.total(), most=MOST_FALSE_ALARMS
            ),
            meets("runs counted apart", len(verdicts) - len(counted), len(verdicts), most=MOST_APART),
            meets("stagings that failed", everything["failed"], len(verdicts), most=0),
        ]
    )


def print_row(name: str, outcomes: Counter[str]) -> None:
    if outcomes:
        print(f"{name:32}" + "  ".join(f"{outcomes[column] or '.':>{len(column)}}" for column in COLUMNS))


def meets(what: str, count: int, total: int, least: float = 0, most: float = 1) -> bool:
    if not total:
        print(f"{what}: there are none to measure: FAILED")
        return False
    is_met = least <= count / total <= most
    bound = f"at least {least:.0%}" if least else f"at most {most:.0%}"
    print(f"{what}: {count} of {total}, {count / total:.1%} ({bound}){'' if is_met else ': FAILED'}")
    return is_met
