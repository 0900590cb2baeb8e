"""A method for each command. Its keyword arguments are the command's flags."""

from pathlib import Path
from typing import Self, Unpack

from ._commands import WHOLE, Commands
from ._diagnosis import Diagnosis
from ._errors import UsageError
from ._flags import Duration, Filters, Location, Names, Period, Time, flags, location, refuse_others
from ._heatmap import Heatmap
from ._result import Result


def open(
    path: Location, *, since: Time | None = None, until: Time | None = None, memory: str | int | None = None
) -> "Recording":
    """Opens a recording's folder, a folder of several, an export, a bundle, a capture or s3://BUCKET/PREFIX.

    `since` and `until` are as `--since` and `--until`: "10m" before the end, "14:05", or a datetime.
    `memory` is what a query may use before it spills to disk or fails, such as "8GiB".
    """
    return Recording(Commands(path, {"since": since, "until": until}, memory))


class Recording:
    """What `ioquery.open` gives.

    The analyses take these filters, each as one value or several: host, device, cgroup, namespace,
    pod, container, unit, pid and comm. They and `sql` also take since and until.
    """

    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    def close(self) -> None:
        """Stops its queries and removes its temporary files. Results that are held stay usable."""
        self._commands.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        period = "".join(f", {name}={time!r}" for name, time in self._commands.period.items() if time)
        return f"ioquery.open({self._commands.path!r}{period})"

    def sql(self, query: str, **period: Unpack[Period]) -> Result:
        """Runs SQL. Of several statements only the last may be a query. Views last for later calls."""
        return self._commands.sql("sql", query, period)

    def table(self, name: str, **period: Unpack[Period]) -> Result:
        """All of a table, such as "io" or "thinned.io_totals"."""
        quoted = ".".join('"' + part.replace('"', '""') + '"' for part in name.split("."))
        return self._commands.sql("table", f"SELECT * FROM {quoted}", period)

    def tables(self, table: str | None = None, *, thinned: bool = False) -> Result:
        """Each column of each table, or of that one, with its meaning."""
        only = [] if table is None else ["--", table]
        return self._commands.result(["tables", *flags({"thinned": thinned}), *only], has_sql=False)

    def info(self, **period: Unpack[Period]) -> Result:
        """Each run of the recorder. Its warnings say in full what was lost."""
        refuse_others(period, Period.__optional_keys__, "info")
        return self._commands.result(self._commands.words("info", period), has_sql=False)

    def diagnose(self, *, at: Time | None = None, **filters: Unpack[Filters]) -> Diagnosis:
        """Finds the bad periods, or that which was under way `at` a time. Filters choose the victims."""
        words = self._commands.words("diagnose", filters, at=at)
        return Diagnosis(self._commands.start(words), self._commands.sql_of(words))

    def incidents(self, **filters: Unpack[Filters]) -> Result:
        """What happened, a row each, for one host or a fleet."""
        return self._commands.result(self._commands.words("incidents", filters), has_sql=False)

    def report(self, out: Location = "report.html", **filters: Unpack[Filters]) -> Path:
        """Writes the findings and charts as one HTML file that works offline, and gives its path."""
        path = location(out)
        self._commands.start(self._commands.words("report", filters, out=path)).finish()
        return Path(path)

    def explain(
        self,
        *,
        io: int | None = None,
        call: int | None = None,
        wait: int | None = None,
        at: Time | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """Follows the slowest call, I/O or sleep, or that with an io_id, vfs_id or wait_id, step by step."""
        return self._commands.rows("explain", filters, io=io, call=call, wait=wait, at=at)

    def neighbours(
        self, *, by: str | None = None, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Result:
        """Whose I/O made whom wait, `by` "cgroup" or "process"."""
        return self._commands.rows("neighbours", filters, by=by, limit=limit)

    def overlap(
        self,
        *,
        min: Duration | None = None,
        latency: bool = False,
        each: bool = False,
        **filters: Unpack[Filters],
    ) -> Result:
        """The flushers' passes with the stalls and slow I/Os in them, or `each` of those."""
        return self._commands.rows("overlap", filters, min=min, latency=latency, each=each)

    def alignment(self, **filters: Unpack[Filters]) -> Result:
        """Misaligned I/O and partitions, splits, merges and sequential access."""
        return self._commands.rows("alignment", filters)

    def compare(
        self,
        after: "Location | Recording | None" = None,
        *,
        at: Time | None = None,
        before_since: Time | None = None,
        before_until: Time | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """What changed from this recording to `after`, or from one of its periods to another.

        `since` and `until` are those of the later side.
        """
        if after is None:
            return self._commands.rows(
                "compare", filters, at=at, before_since=before_since, before_until=before_until
            )
        if at is not None:
            raise UsageError("'at' cannot be used with a second recording")
        path = after._commands.path if isinstance(after, Recording) else location(after)
        later = after._commands.period if isinstance(after, Recording) else WHOLE
        own = self._commands.period
        words = self._commands.words(
            "compare",
            {**later, **filters},
            before_since=own["since"] if before_since is None else before_since,
            before_until=own["until"] if before_until is None else before_until,
        )
        return self._commands.result([*words, path])

    def heatmap(self, *, stage: str | None = None, **filters: Unpack[Filters]) -> Heatmap:
        """Latency over time. `stage` is "q2c", "q2d", "d2c" or "device"."""
        words = self._commands.words("heatmap", filters, stage=stage)
        return Heatmap(self._commands.start(words), self._commands.sql_of(words))

    def latency(
        self,
        *,
        by: Names | None = None,
        op: Names | None = None,
        file: Names | None = None,
        interval: Duration | None = None,
        stage: str | None = None,
        histogram: bool = False,
        **filters: Unpack[Filters],
    ) -> Result:
        """Percentiles of block I/O's latency, or a `histogram`. By default they are by device and op."""
        return self._commands.rows(
            "latency", filters, by=by, op=op, file=file, interval=interval, stage=stage, histogram=histogram
        )

    def breakdown(self, **filters: Unpack[Filters]) -> Result:
        """Which stage of the block layer the time went to."""
        return self._commands.rows("breakdown", filters)

    def top(
        self,
        *,
        by: Names | None = None,
        op: Names | None = None,
        file: Names | None = None,
        interval: Duration | None = None,
        sort: str | None = None,
        limit: int | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """Ranks processes, or what `by` names. `sort` is "iops", "bytes", "latency" or "depth"."""
        return self._commands.rows(
            "top", filters, by=by, op=op, file=file, interval=interval, sort=sort, limit=limit
        )

    def vfs(
        self,
        *,
        by: Names | None = None,
        op: Names | None = None,
        file: Names | None = None,
        interval: Duration | None = None,
        histogram: bool = False,
        slowest: int | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """The latency of file operations, a `histogram` of it, or so many of the `slowest` calls."""
        return self._commands.rows(
            "vfs", filters, by=by, op=op, file=file, interval=interval, histogram=histogram, slowest=slowest
        )

    def writeback(self, *, totals: bool = False, **filters: Unpack[Filters]) -> Result:
        """The flushers' passes, or their `totals`."""
        return self._commands.rows("writeback", filters, totals=totals)

    def throttle(
        self, *, kind: Names | None = None, min: Duration | None = None, **filters: Unpack[Filters]
    ) -> Result:
        """Who was held back by dirty throttling, io.max, QoS or a full queue. With `min`, each such wait."""
        return self._commands.rows("throttle", filters, kind=kind, min=min)

    def waits(
        self,
        *,
        by: Names | None = None,
        kind: Names | None = None,
        limit: int | None = None,
        folded: bool = False,
        totals: bool = False,
        **filters: Unpack[Filters],
    ) -> Result:
        """The time that tasks slept in the kernel. `folded` gives the stacks for a flame graph, as rows."""
        return self._commands.rows(
            "waits", filters, by=by, kind=kind, limit=limit, folded=folded, totals=totals
        )

    def events(self, *, act_mask: Names | None = None, **filters: Unpack[Filters]) -> Result:
        """The timeline of block events. `act_mask` is one of blkparse's, such as "issue" or "complete"."""
        return self._commands.rows("events", filters, act_mask=act_mask)
