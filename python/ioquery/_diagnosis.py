"""Findings, with the fields that `ioquery diagnose --format json` gives them."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

from . import _display
from ._display import element
from ._result import Result
from ._session import Output

CODE = "white-space:pre-wrap;overflow-wrap:anywhere"


@dataclass(frozen=True, eq=False)
class Evidence:
    """A query that bears a finding out, and its result."""

    text: str
    sql: str = field(repr=False)
    rows: Result = field(repr=False)
    # In human units.
    _headings: list[str] = field(repr=False)
    _cells: list[list[str]] = field(repr=False)

    def _repr_html_(self) -> str:
        sql = f"<details><summary>SQL</summary>{element('pre', self.sql, CODE)}</details>"
        caption = element("p", f"{self.text}:", "margin:1em 0 .3em")
        return _display.whole([caption, _display.table(self._headings, self._cells), sql])


@dataclass(frozen=True)
class RunnerUp:
    """Another finding that explains the same waits."""

    cause: str
    culprit: str


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """Who waited, why, and what to do. Its times are in UTC."""

    cause: str
    confidence: Literal["low", "medium", "high"]
    culprit: str
    process: str | None
    victim: str | None
    culprit_workload: str | None
    victim_workload: str | None
    culprit_pids: tuple[int, ...]
    victim_pids: tuple[int, ...]
    other_victims: int
    host: str
    device: str | None
    place: str
    since: datetime
    until: datetime
    episodes: int
    blocked_ns: int
    estimated_ns: int
    is_thinned: bool
    summary: str
    advice: str
    symptoms: tuple[str, ...]
    runner_up: RunnerUp | None
    evidence: tuple[Evidence, ...]
    _title: str
    _facts: list[list[str]]

    def __repr__(self) -> str:
        facts = [f"{name:12}{value}" for name, value in self._facts]
        body = "\n".join([*facts, "", textwrap.fill(self.summary, 97), "", self.advice])
        lines = map(_display.printable, body.split("\n"))
        return "\n".join([self._title, *(f"   {line}".rstrip() for line in lines)])

    def _repr_html_(self) -> str:
        facts = "".join(element("b", name.strip()) + element("span", value) for name, value in self._facts)
        grid = "display:grid;grid-template-columns:max-content auto;gap:.15em 1em;margin:.6em 0"
        advice = (
            element("pre", line.strip(), CODE)
            if line.startswith("  ")
            else element("p", line, "margin:.6em 0")
            for line in self.advice.split("\n")
        )
        return _display.whole(
            [
                element("h4", self._title),
                f'<div style="{grid}">{facts}</div>',
                element("p", self.summary),
                *advice,
                *(evidence._repr_html_() for evidence in self.evidence),
            ]
        )


class Diagnosis(Result):
    """The findings, and what could not be found. As rows, it has one for each finding."""

    def __init__(self, output: Output, sql: Callable[[], str]) -> None:
        super().__init__(output, sql=sql)
        document = json.loads(output.text)
        self._findings = tuple(_finding(found, output) for found in document["findings"])
        self._notes = tuple(document["notes"])
        self._if_none: str = document["if_none"]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The most important first."""
        return self._findings

    @property
    def notes(self) -> tuple[str, ...]:
        """What the recording lost or lacks, and which causes could therefore not be found."""
        return self._notes

    def __repr__(self) -> str:
        findings = [f"{rank}. {finding!r}" for rank, finding in enumerate(self.findings, 1)]
        notes = [f"Note: {_display.printable(note)}" for note in self.notes]
        warnings = [f"Warning: {text}" for text in self._other_warnings()]
        return "\n\n".join([*(findings or [self._if_none]), *notes, *warnings])

    def _repr_html_(self) -> str:
        findings = [finding._repr_html_() for finding in self.findings] or [element("p", self._if_none)]
        notes = [element("p", f"Note: {note}", "margin-top:1em") for note in self.notes]
        return _display.whole([*findings, *notes], self._other_warnings())

    def _other_warnings(self) -> list[str]:
        return [text for text in self.warnings if text not in self.notes]


def _finding(found: dict[str, Any], output: Output) -> Finding:
    """Its evidence is the output's next tables."""
    typed: dict[str, Any] = {
        **{name: datetime.fromisoformat(found[name]) for name in ("since", "until")},
        **{name: tuple(found[name]) for name in ("culprit_pids", "victim_pids", "symptoms")},
        "runner_up": found["runner_up"] and RunnerUp(**found["runner_up"]),
        "evidence": tuple(_evidence(piece, output) for piece in found["evidence"]),
    }
    values = found | typed
    return Finding(*(values[own.name.lstrip("_")] for own in fields(Finding)))


def _evidence(piece: dict[str, Any], output: Output) -> Evidence:
    rows = Result(output, sql=lambda: piece["sql"])
    return Evidence(piece["text"], piece["sql"], rows, piece["headings"], piece["cells"])
