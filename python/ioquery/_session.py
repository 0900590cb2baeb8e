"""Starts commands on an open recording, and reads their output."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, QueryError, RecordingError, UsageError, warn
from ._flags import with_keywords

if TYPE_CHECKING:
    import pyarrow as pa

CLOSED = "the recording is closed"
ERRORS = {"recording error": RecordingError, "query error": QueryError, "error": Error}


class Session:
    """It is closed once nothing uses it, or else as Python exits."""

    def __init__(self) -> None:
        try:
            self._native = _native.Session()
        except OSError as error:
            raise Error(f"there is no temporary space; set TMPDIR: {error}") from None
        self._lock = threading.RLock()
        self._calls: weakref.WeakSet[_native.Call] = weakref.WeakSet()
        self._paused: weakref.WeakSet[_native.Call] = weakref.WeakSet()
        self.close = weakref.finalize(self, _close, self._native, self._calls, self._lock)

    def start(self, begin: Callable[[_native.Session], _native.Call]) -> Output:
        with self._lock:
            if not self.close.alive:
                raise UsageError(CLOSED)
            # A paused query keeps its share of the memory.
            _cancel(self._paused)
            call = begin(self._native)
            self._calls.add(call)
        return Output(self, call)

    def pause(self, call: _native.Call) -> None:
        with self._lock:
            self._paused.add(call)

    def resume(self, call: _native.Call) -> bool:
        with self._lock:
            is_paused = call in self._paused
            self._paused.discard(call)
            return is_paused


def _cancel(calls: weakref.WeakSet[_native.Call]) -> None:
    for call in calls:
        call.cancel()
    calls.clear()


def _close(native: _native.Session, calls: weakref.WeakSet[_native.Call], lock: threading.RLock) -> None:
    with lock:
        _cancel(calls)
    native.close()


class Output:
    """One command's text, tables and warnings. Any exception in reading them cancels it."""

    def __init__(self, session: Session, call: _native.Call) -> None:
        self.text = bytearray()
        self.warnings: list[str] = []
        self._session, self._call = session, call
        self._next_table: tuple[str, bytes] | None = None

    def finish(self) -> str:
        """For a command without a table."""
        self._next_file()
        return self.text.decode()

    def next_table(self) -> pa.Schema:
        file = self._next_table or self._next_file()
        assert file, "the command has a table"
        self._next_table = None
        return _read(file[1]).schema

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rest of the current table."""
        while file := self._next_file():
            kind, content = file
            if kind == "table":
                self._next_table = file
                return
            yield _read(content).get_batch(0)

    def pause(self) -> None:
        """The session's next command cancels it, unless it is resumed first."""
        self._session.pause(self._call)

    def resume(self) -> bool:
        return self._session.resume(self._call)

    def cancel(self) -> None:
        self._call.cancel()

    def _next_file(self) -> tuple[str, bytes] | None:
        try:
            while event := self._call.next():
                if event[0] in ("table", "rows"):
                    return event
                self._take(*event)
        except BaseException:
            self.cancel()
            raise
        return None

    def _take(self, kind: str, content: bytes) -> None:
        if kind == "text":
            self.text += content
        elif kind == "message":
            if (message := content.decode()) not in self.warnings:
                self.warnings.append(message)
                warn(message)
        elif kind == "cancelled":
            raise UsageError(CLOSED)
        elif kind == "usage error":
            raise UsageError(with_keywords(content.decode()))
        else:
            raise ERRORS[kind](content.decode())


def _read(file: bytes) -> pa.ipc.RecordBatchFileReader:
    # Only now, as the command would start slowly with it.
    import pyarrow as pa

    return pa.ipc.open_file(file)
