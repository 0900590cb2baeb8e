"""Each library reads each table of an export, in each format, with the values that ioquery gives."""

import functools
import re
from collections import Counter
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest

from program import FORMATS, INCIDENTS, ROOT, rows, run, sql

RECORDINGS = [*FORMATS, INCIDENTS / "noisy_neighbour", ROOT / "query/tests/releases/ce2cf54/recording"]
# CSV has no types, and a guess can take a serial number for an integer.
PANDAS_TYPES = {"TEXT": "string", "BIGINT": "Int64", "BOOLEAN": "boolean"}
POLARS_TYPES = {
    "TEXT": pl.String,
    "BIGINT": pl.Int64,
    "BOOLEAN": pl.Boolean,
    "TIMESTAMP": pl.Datetime("us", "UTC"),
}


@functools.cache
def column_types():
    tables = {}
    for row in rows("tables"):
        tables.setdefault(row["table"], {})[row["column"]] = row["type"]
    return tables


@functools.cache
def expected_rows(recording, table):
    found = sql(recording, f"SELECT * FROM {table}")
    return [row | {"ts": datetime.fromisoformat(row["ts"])} if "ts" in row else row for row in found]


def as_csv_spells(value):
    """CSV defuses control characters and formulas, which the recordings have in names."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", value)
    return f"'{text}" if text.startswith(tuple("=+-@")) else text


def arrow_dataset(folder):
    return pyarrow.dataset.dataset(folder, format="arrow", partitioning="hive")


def read_with_pandas(folder, form, types):
    def read_csv(path):
        dtype = {name: PANDAS_TYPES[kind] for name, kind in types.items() if name != "ts"} | {"run": "string"}
        frame = pd.read_csv(
            path, dtype=dtype, parse_dates=["ts"] if "ts" in types else [], date_format="ISO8601"
        )
        return frame.assign(**dict(part.split("=") for part in path.parts[-3:-1]))

    if form == "parquet":
        frame = pd.read_parquet(folder, dtype_backend="numpy_nullable")
    elif form == "csv":
        frame = pd.concat(map(read_csv, folder.glob("*/*/*.csv")))
    else:
        frame = arrow_dataset(folder).to_table().to_pandas(types_mapper=pd.ArrowDtype)
    return frame.to_dict("records")


def read_with_polars(folder, form, types):
    def read_csv(path):
        overrides = {name: POLARS_TYPES[kind] for name, kind in types.items() if name != "host"}
        frame = pl.read_csv(path, schema_overrides=overrides | {"run": pl.String})
        parts = (part.split("=") for part in path.parts[-3:-1])
        return frame.with_columns(**{name: pl.lit(value) for name, value in parts})

    if form == "csv":
        return pl.concat(map(read_csv, folder.glob("*/*/*.csv"))).to_dicts()
    scan = pl.scan_parquet if form == "parquet" else pl.scan_ipc
    return scan(folder, hive_partitioning=True).collect().to_dicts()


def read_with_duckdb(folder, form, types):
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    if form == "parquet":
        relation = database.read_parquet(f"{folder}/*/*/*.parquet", hive_partitioning=True)
    elif form == "csv":
        dtype = {
            name: kind.replace("TIMESTAMP", "TIMESTAMPTZ") for name, kind in types.items() if name != "host"
        }
        relation = database.read_csv(f"{folder}/*/*/*.csv", dtype=dtype, hive_partitioning=True)
    else:
        relation = database.from_arrow(arrow_dataset(folder))
    return relation.to_arrow_table().to_pylist()


@pytest.fixture(
    scope="module",
    params=[(recording, form) for recording in RECORDINGS for form in ("parquet", "csv", "arrow")],
    ids=lambda case: f"{case[0].name}-{case[1]}",
)
def exported(request, tmp_path_factory):
    recording, form = request.param
    folder = tmp_path_factory.mktemp("export")
    run(
        "export",
        recording,
        "--out",
        folder,
        "--format",
        form,
        *(f"--table={table}" for table in column_types()),
    )
    return recording, form, folder


@pytest.mark.parametrize("read", [read_with_pandas, read_with_polars, read_with_duckdb])
def test_every_row_of_every_table(exported, read):
    recording, form, folder = exported
    for table, types in column_types().items():
        expected = expected_rows(recording, table)
        assert (folder / table).exists() == bool(expected), table
        if not expected:
            continue
        if form == "csv":
            expected = [{name: as_csv_spells(value) for name, value in row.items()} for row in expected]
        found = read(folder / table, form, types)
        assert set(found[0]) == {*types, "date", "run"}, table
        assert {str(row["date"]) for row in found} == {str(expected_rows(recording, "io")[0]["ts"].date())}
        # Equal rows have equal counts and sums. Each piece of an export describes its devices again.
        tally = set if table == "devices" else Counter
        ours, theirs = (
            tally(tuple(row.get(name) for name in types) for row in each) for each in (found, expected)
        )
        assert ours == theirs, table


def test_the_recordings_fill_every_table():
    for table in column_types():
        assert any(expected_rows(recording, table) for recording in RECORDINGS), table
