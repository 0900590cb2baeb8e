"""Results as streams, as frames, and as a notebook shows them."""

import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from statistics import median

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import ioquery
from program import FORMATS, INCIDENTS, SAMPLES, run, sql

ENDLESS = "SELECT value FROM generate_series(1, 1000000000000)"
# Too many to be held.
MANY = 3_000_000
HOSTILE = "<img/src=x/onerror='alert(1)'>\"&amp;\x1b[2J\u202e"
HOSTILE_AS_SHOWN = "<img/src=x/onerror='alert(1)'>\"&amp;\\x1b[2J"


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text + "\n"


@pytest.fixture
def recording():
    with ioquery.open(SAMPLES / "mixed") as opened:
        yield opened


def test_pyarrow_polars_and_duckdb_each_read_one_result(recording):
    result = recording.table("io")
    (expected,) = sql(SAMPLES / "mixed", "SELECT sum(bytes) AS n FROM io")
    assert sum(pa.table(result)["bytes"].to_pylist()) == expected["n"]
    assert pl.DataFrame(result)["bytes"].sum() == result.to_polars()["bytes"].sum() == expected["n"]
    assert duckdb.sql("SELECT sum(bytes) FROM result").fetchall() == [(expected["n"],)]


def test_every_table_becomes_a_frame():
    opened = ioquery.open(FORMATS[-1])
    names = set(opened.tables(thinned=True).to_polars()["table"])
    assert {"io", "waits", "thinned.io_totals"} <= names
    for name in names:
        result = opened.table(name)
        assert result.to_pandas().shape == result.to_polars().shape == result.to_arrow().shape
        assert result.schema.names[0] in repr(result)


def test_a_null_makes_no_float_of_nanoseconds(recording):
    odd = 1_798_211_674_528_322_001
    columns = "n, n > 0 AS b, [n, NULL] AS l, CAST(n AS BIGINT UNSIGNED) AS u"
    frame = recording.sql(f"SELECT {columns} FROM (VALUES ({odd}), (NULL)) t(n)").to_pandas()
    assert [str(frame[name].dtype) for name in "nbu"] == ["Int64", "boolean", "UInt64"]
    assert (frame.n[0], frame.u[0], frame.l[0], frame.n.isna()[1]) == (odd, odd, [odd, None], True)


def test_an_empty_result_has_its_columns(recording):
    result = recording.sql("SELECT op, bytes FROM io WHERE bytes < 0")
    assert list(result.to_pandas().columns) == result.to_polars().columns == ["op", "bytes"]
    assert repr(result) == "op  bytes\n0 rows"


def test_an_endless_result_is_made_as_it_is_read(recording):
    result = recording.sql(ENDLESS)
    assert re.search(r"\n20\nAt least [\d,]+ rows, of which 20 are shown$", repr(result))
    readers = [pa.RecordBatchReader.from_stream(result) for _ in range(2)]
    firsts = [[reader.read_next_batch()[0][0].as_py() for reader in readers] for _ in range(400)]
    assert firsts[0] == [1, 1]
    assert firsts[-1][0] == firsts[-1][1] > MANY


def test_a_large_result_is_whole_each_time_and_its_script_runs_once(recording):
    result = recording.sql(f"CREATE VIEW v AS SELECT * FROM generate_series(1, {MANY}); SELECT * FROM v")
    total = MANY * (MANY + 1) // 2
    assert result.to_polars()["value"].sum() == result.to_pandas()["value"].sum() == total
    assert duckdb.sql("SELECT sum(value) FROM result").fetchall() == [(total,)]
    recording.sql("CREATE OR REPLACE VIEW v AS SELECT 'other' AS value")
    with pytest.raises(ioquery.QueryError, match="has changed"):
        result.to_arrow()


def test_a_late_failure_is_no_short_result(recording):
    result = recording.sql(f"SELECT value, 1 / ({MANY} - value) FROM generate_series(1, {MANY})")
    with pytest.raises(ioquery.QueryError, match="Divide by zero"):
        result.to_pandas()
    with pytest.raises(pa.ArrowException, match="Divide by zero"):
        pa.table(result)


def test_closing_ends_what_is_not_held(recording):
    small, large = recording.sql("SELECT 1 AS one"), recording.sql(ENDLESS)
    batches = large.batches()
    next(batches)
    recording.close()
    assert small.to_arrow().to_pylist() == [{"one": 1}]
    for use in lambda: list(batches), large.to_arrow, recording.latency:
        with pytest.raises(ioquery.UsageError, match="closed"):
            use()


def test_threads_share_a_recording(recording):
    def reads(seconds):
        return recording.latency(op="read", since=f"{seconds}s").to_arrow()["count"].to_pylist()

    # There are more periods than stay open.
    periods = [seconds / 2 for seconds in range(2, 13)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reads, periods)) == list(map(reads, periods))


def test_no_query_takes_the_warning_of_another(recording):
    def said(table):
        return recording.table(table).warnings

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(said, ["vfs", "devices"] * 30))
    assert all("not recorded" in "".join(warnings) for warnings in answers[::2])
    assert said("devices") == ()


def test_the_heat_map_draws_each_io_where_it_belongs():
    path = INCIDENTS / "noisy_neighbour"
    page = Page(ioquery.open(path).heatmap(comm="database"))
    counts = [int(count) for count in re.findall(r"^(\d+) at ", page.text, re.MULTILINE)]
    (expected,) = sql(path, "SELECT count(q2c_ns) AS n FROM io WHERE comm = 'database'")
    assert sum(counts) == expected["n"]

    tags = zip(page.elements, page.elements[1:], strict=False)
    cells = [(float(it["x"]), int(it["y"])) for (_, it), (following, _) in tags if following == "title"]
    left, right = min(cells)[0], max(cells)[0]

    def heights(start, end):
        return [-y for x, y in cells if start <= (x - left) / (right - left) <= end]

    # The backup runs in the middle third. Each 16 pixels double the latency.
    quiet = heights(0, 0.3) + heights(0.7, 1)
    assert median(heights(0.4, 0.6)) >= median(quiet) + 2 * 16


def test_names_stay_text(tmp_path):
    capture, imported = tmp_path / "capture", tmp_path / "imported"
    run("export", INCIDENTS / "slow_device", "--format", "blktrace", "--out", capture)
    (number,) = {row["device"] for row in sql(capture, "SELECT device FROM io")}
    run("import", capture, "--out", imported, "--host", HOSTILE, "--name", f"{number}={HOSTILE}")
    opened = ioquery.open(imported)
    diagnosis = opened.diagnose()
    assert diagnosis.findings[0].device == HOSTILE
    column = opened.sql('SELECT 1 AS "{}"'.format(HOSTILE.replace('"', '""')))
    harmless = "div p b span h4 pre details summary table thead tbody tr th td svg rect path text title"
    for result in diagnosis, diagnosis.findings[0], opened.heatmap(), opened.latency(), column:
        page = Page(result)
        assert {tag for tag, _ in page.elements} <= set(harmless.split())
        assert not [name for _, attributes in page.elements for name in attributes if name.startswith("on")]
        for text in page.text, repr(result):
            assert HOSTILE_AS_SHOWN in text
            assert not set(text) & {"\x1b", "\u202e"}
