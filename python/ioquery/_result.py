"""Rows, as an Arrow stream that can be read any number of times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from . import _display
from ._errors import QueryError, UsageError
from ._session import Output

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

# A result of up to this size is held. A larger one is worked out as it is read.
HELD_BYTES = 16 << 20
PREVIEW_ROWS = 20


class Result:
    """Rows, for anything that reads an Arrow stream, such as pyarrow, Polars and DuckDB.

    A small result is held. Of a large one only the start is, and each reading runs its query.
    """

    def __init__(
        self,
        output: Output,
        repeat: Callable[[], Output] | None = None,
        sql: Callable[[], str] | None = None,
    ) -> None:
        self._output, self._sql = output, sql
        self._schema = output.next_table()
        self._held: list[pa.RecordBatch] = []
        # None if all is held.
        self._repeat: Callable[[], Output] | None = None
        size = 0
        for batch in output.batches():
            self._held.append(batch)
            size += batch.get_total_buffer_size()
            if repeat and size > HELD_BYTES:
                self._repeat = repeat
                output.pause()
                break

    @property
    def schema(self) -> pa.Schema:
        """The columns' names and types."""
        return self._schema

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those that were issued for it as `RecordingWarning`. Reading a large result can add some."""
        return tuple(self._output.warnings)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All the rows, a few thousand at a time."""
        if self._repeat is None:
            yield from self._held
            return
        is_resumed = self._output.resume()
        output = self._output if is_resumed else self._repeat()
        try:
            if is_resumed:
                yield from self._held
            else:
                output.warnings = self._output.warnings
                if output.next_table() != self._schema:
                    raise QueryError("a table or view has changed since this result was made")
            yield from output.batches()
        finally:
            output.cancel()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_batches(self._schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)  # type: ignore[no-untyped-call]

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_batches(list(self.batches()), self._schema)

    def to_pandas(self) -> pd.DataFrame:
        """Integers and booleans have pandas's nullable types, so that a NULL makes no float of them."""
        return self.to_arrow().to_pandas(types_mapper=_pandas_type)

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(self.to_arrow())

    def show_sql(self) -> str:
        """The SQL behind it, as `--show-sql` prints it."""
        if self._sql is None:
            raise UsageError("this result has no SQL to show")
        return self._sql()

    def __repr__(self) -> str:
        table = _display.text_table(self._schema.names, self._preview())
        return "\n".join([*table, self._size(), *(f"Warning: {text}" for text in self.warnings)])

    def _repr_html_(self) -> str:
        table = _display.table(self._schema.names, self._preview())
        return _display.whole([table, _display.element("p", self._size())], self.warnings)

    def _preview(self) -> list[list[str]]:
        import pyarrow as pa

        first = pa.Table.from_batches(self._held, self._schema).slice(0, PREVIEW_ROWS)
        return [list(row) for row in zip(*map(_display.cells, first.columns), strict=True)]

    def _size(self) -> str:
        rows = sum(map(len, self._held))
        count = f"At least {rows:,} rows" if self._repeat else f"{rows:,} row{'s' * (rows != 1)}"
        return count + (f", of which {PREVIEW_ROWS} are shown" if rows > PREVIEW_ROWS else "")


def _pandas_type(kind: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
    import pandas as pd
    import pyarrow as pa

    if pa.types.is_integer(kind):
        name = f"{'U' * pa.types.is_unsigned_integer(kind)}Int{kind.bit_width}Dtype"
        nullable: pd.api.extensions.ExtensionDtype = getattr(pd, name)()
        return nullable
    if pa.types.is_boolean(kind):
        return pd.BooleanDtype()
    # The integers within a list or a struct would become floats too.
    return pd.ArrowDtype(kind) if pa.types.is_nested(kind) else None
