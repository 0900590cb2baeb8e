"""Latency over time, which draws itself as SVG."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from . import _display
from ._result import Result
from ._session import Output

MOST_DEVICES = 12
LEFT, WIDTH, ROW_HEIGHT, BELOW = 64, 728, 16, 50
# From few to many. Each stands out from both white and black.
COLOURS = ["#6f9fd8", "#3fb0a8", "#8fbf3f", "#e6b422", "#ee7d22", "#d7301f"]
EPOCH = datetime.fromtimestamp(0, UTC)


class Heatmap(Result):
    """Counts of I/Os by device, time and latency. A notebook draws a picture for each device.

    A row counts those queued in the step that starts at `ts`, which took from `ge_ns` up to twice that.
    """

    def __init__(self, output: Output, sql: Callable[[], str]) -> None:
        super().__init__(output, sql=sql)
        axes = json.loads(output.text)
        self._stage: str = axes["stage"]
        self._bins: int = axes["bins"]
        self._start = EPOCH + timedelta(microseconds=axes["start_ns"] // 1000)
        self._step = timedelta(microseconds=axes["bin_ns"] // 1000)

    def _repr_html_(self) -> str:
        rows = itertools.groupby(self.to_arrow().to_pylist(), lambda row: (row["host"], row["device"]))
        devices = [list(cells) for _, cells in rows]
        parts = [self._figure(cells) for cells in devices[:MOST_DEVICES]]
        if len(devices) > MOST_DEVICES:
            more = f"{len(devices) - MOST_DEVICES} more devices; choose some with host= or device="
            parts.append(_display.element("p", more))
        return _display.whole(parts or ["<p>No I/O with that measurement matches.</p>"], self.warnings)

    def _figure(self, cells: list[dict[str, Any]]) -> str:
        first = cells[0]
        title = (
            f"{first['device']} of {first['host']}: {self._stage} from "
            f"{self._start.astimezone(first['ts'].tzinfo):%F %T %Z}, "
            f"{_duration(self._step.total_seconds() * 1e9)} to a column"
        )
        powers: list[int] = [cell["ge_ns"].bit_length() - 1 for cell in cells]
        lowest, end = min(powers) - 1, max(powers) + 2
        height, column = (end - lowest) * ROW_HEIGHT, WIDTH / self._bins
        levels = _levels(max(cell["count"] for cell in cells))

        def y_of(power: int) -> int:
            return (end - power) * ROW_HEIGHT

        shapes = [
            f'<rect x="{LEFT}" width="{WIDTH}" height="{height}" fill="#888" fill-opacity=".08"/>',
            *(_label(LEFT - 6, y_of(power) + 4, _duration(2**power), "end") for power in range(lowest, end)),
        ]
        for cell, power in zip(cells, powers, strict=True):
            x = LEFT + (cell["ts"] - self._start) // self._step * column
            colour = levels[max(least for least in levels if least <= cell["count"])]
            latency = f"{_duration(2**power)} to {_duration(2 ** (power + 1))}"
            tip = f"{cell['count']} at {self._time(cell['ts'])}, {latency}"
            shapes.append(
                f'<rect x="{x:.2f}" y="{y_of(power + 1)}" width="{column:.2f}" height="{ROW_HEIGHT}" '
                f'fill="{colour}"><title>{tip}</title></rect>'
            )
        for index in range(0, self._bins - self._bins // 10, math.ceil(self._bins / 6)):
            x, time = LEFT + index * column, (self._start + index * self._step).astimezone(first["ts"].tzinfo)
            shapes.append(f'<path d="M{x:.2f} {height}v5" stroke="currentColor"/>')
            shapes.append(_label(x, height + 17, self._time(time)))
        shapes.append(_label(LEFT - 6, height + 40, "I/Os", "end"))
        for index, (least, colour) in enumerate(levels.items()):
            x = LEFT + index * 90
            shapes.append(f'<rect x="{x}" y="{height + 30}" width="12" height="12" fill="{colour}"/>')
            shapes.append(_label(x + 16, height + 40, f"{least:,}+"))
        return (
            f"<p>{_display.element('b', title)}</p>"
            f'<svg role="img" aria-label="{_display.escape(title)}" fill="currentColor" font-size="11" '
            f'viewBox="0 0 {LEFT + WIDTH} {height + BELOW}" shape-rendering="crispEdges" '
            f'style="width:100%;max-width:{LEFT + WIDTH}px">{"".join(shapes)}</svg>'
        )

    def _time(self, time: datetime) -> str:
        if self._step >= timedelta(minutes=10):
            return f"{time:%m-%d %H:%M}"
        return f"{time:%T}" if self._step >= timedelta(seconds=1) else f"{time:%T.%f}"[:-3]


def _levels(most: int) -> dict[int, str]:
    """Each colour by its least count. They are even in the logarithm, so one I/O shows beside millions."""
    levels: dict[int, str] = {}
    for index, colour in enumerate(COLOURS):
        levels.setdefault(math.ceil(most ** (index / len(COLOURS))), colour)
    return levels


def _label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.2f}" y="{y}" text-anchor="{anchor}">{text}</text>'


def _duration(ns: float) -> str:
    unit, size = next(it for it in [("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 0)] if ns >= it[1])
    number = ns / (size or 1)
    return f"{number:.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}"
