"""Turns keyword arguments into the command's flags, which judges them."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from numbers import Integral
from typing import TypeAlias, TypedDict

from ._errors import UsageError

Location: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]
Duration: TypeAlias = str | timedelta
# A datetime is a date. A duration counts back from the recording's end.
Time: TypeAlias = str | date | time | timedelta

SWITCHES = {"each", "folded", "histogram", "latency", "thinned", "totals"}


class Period(TypedDict, total=False):
    """Each takes the place of what `open` was given."""

    since: Time | None
    until: Time | None


class Filters(Period, total=False):
    host: Names | None
    device: Names | None
    cgroup: Names | None
    namespace: Names | None
    pod: Names | None
    container: Names | None
    unit: Names | None
    pid: int | Iterable[int] | None
    comm: Names | None


def refuse_others(given: Mapping[str, object], known: Iterable[str], method: str) -> None:
    if unknown := given.keys() - set(known):
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")


def location(path: Location) -> str:
    """It means the same after a change of directory, and is never taken for a flag."""
    text = os.path.expanduser(os.fsdecode(path))
    if not text:
        raise UsageError("the path is empty")
    return text if text.startswith(("s3://", "/")) else os.path.join(os.getcwd(), text)


def flags(options: Mapping[str, object]) -> list[str]:
    return [flag for name, value in options.items() for flag in _flags_of(name, value)]


def with_keywords(message: str) -> str:
    """Words the command's complaint about its flags as one about keyword arguments."""
    return re.sub(r"'--([a-z-]+)(?: <\w+>)?'", lambda flag: repr(flag[1].replace("-", "_")), message)


def _flags_of(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or name in SWITCHES:
        return [flag] if value else []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    if not values:
        # Without a flag it would select everything.
        raise UsageError(f"{name} is empty; give it a value, or None to leave it out")
    return [f"{flag}={_text(name, one)}" for one in values]


def _text(name: str, value: object) -> str:
    if isinstance(value, timedelta):
        # pandas's has nanoseconds too.
        return f"{value // timedelta(microseconds=1) * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str | Integral) and not isinstance(value, bool):
        return str(value)
    raise TypeError(f"{name} cannot be a {type(value).__name__}: {value!r}")
