"""Each library reads the recorder's own files, and finds ioquery's counts and sums in them."""

import duckdb
import pandas as pd
import polars as pl
import pytest

from program import FORMATS, INCIDENTS, run, sql

WITHOUT_DOWNLOADS = {"autoinstall_known_extensions": False}
READERS = {
    "pandas": lambda path: pd.read_parquet(path, dtype_backend="numpy_nullable").to_dict("records"),
    "polars": lambda path: pl.read_parquet(path).to_dicts(),
    "duckdb": lambda path: (
        duckdb.connect(config=WITHOUT_DOWNLOADS).read_parquet(str(path)).to_arrow_table().to_pylist()
    ),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
each_format = pytest.mark.parametrize("recording", FORMATS, ids=lambda path: path.name)


def read_table(read, recording, table):
    """Snapshots lie deeper, and repeat these segments."""
    return [row for path in sorted(recording.glob(f"*/*.{table}.parquet")) for row in read(path)]


@each_format
def test_the_libraries_agree_on_every_cell(recording):
    paths = list(recording.rglob("*.parquet"))
    assert paths
    for path in paths:
        by_pandas, by_polars, by_duckdb = (read(path) for read in READERS.values())
        assert by_pandas
        assert by_pandas == by_polars == by_duckdb, path.name


@each_reader
def test_todays_encodings_give_the_ids_of_a_deep_queue(read, tmp_path):
    """An export writes its copy of the segments anew."""
    run("export", INCIDENTS / "own_queue", "--table", "io", "--out", tmp_path / "out")
    copy = tmp_path / "out/_recording"
    chunks = duckdb.connect(config=WITHOUT_DOWNLOADS).execute(
        "SELECT encodings FROM parquet_metadata(?) WHERE path_in_schema = 'id'",
        [f"{copy}/*/*.block.parquet"],
    )
    assert any("DELTA_BINARY_PACKED" in encodings for (encodings,) in chunks.fetchall())
    assert read_table(read, copy, "block") == read_table(read, INCIDENTS / "own_queue", "block")


@each_format
@each_reader
def test_block_events(read, recording):
    events = read_table(read, recording, "block")
    assert len(events) == sql(recording, "SELECT sum(block_rows) AS n FROM segments")[0]["n"]
    for action in "QD":
        expected = sql(recording, f"SELECT ts_ns, cpu FROM events WHERE action = '{action}'")
        found = [(row["ts_ns"], row["cpu"]) for row in events if row["action"] == ord(action)]
        assert found
        assert sorted(found) == sorted((row["ts_ns"], row["cpu"]) for row in expected)


@each_format
@each_reader
def test_bytes_queued(read, recording):
    queued = 0
    for marker in recording.glob("*/*.segment.parquet"):
        paths = [
            marker.with_name(marker.name.replace(".segment.", f".{table}.")) for table in ("open", "block")
        ]
        length_of = {}
        for row in (row for path in paths if path.exists() for row in read(path)):
            # A NULL repeats the extent of the bio's previous row.
            if row["bytes"] is not None:
                length_of[row["id"]] = row["bytes"]
            if row["action"] == ord("Q") and "row" not in row:
                queued += length_of[row["id"]]
    assert queued == sql(recording, "SELECT sum(bytes) AS n FROM events WHERE action = 'Q'")[0]["n"]


@each_reader
@pytest.mark.parametrize(
    ("version", "file", "table", "column"),
    [
        (1, "segment", "segments", "lost_events"),
        (1, "loss", "loss", "events"),
        (2, "segment", "segments", "lost_events"),
        (2, "loss", "loss", "events"),
        (2, "vfs", "vfs", "dur_ns"),
        (2, "vfs_histogram", "vfs_histogram", "count"),
        (2, "throttle", "throttle", "dur_ns"),
        (2, "writeback", "writeback", "pages"),
        (2, "journal", "journal", "dur_ns"),
        (2, "summary", "summaries", "total_ns"),
    ],
)
def test_other_tables(read, version, file, table, column):
    recording = FORMATS[version - 1]
    # What was under way at a segment's end has a second row in a later one.
    ended = [row for row in read_table(read, recording, file) if row.get("open_ns") is None]
    values = [row[column] for row in ended if row[column] is not None]
    assert values
    expected = sql(recording, f"SELECT count({column}) AS n, sum({column}) AS total FROM {table}")
    assert [{"n": len(values), "total": sum(values)}] == expected
