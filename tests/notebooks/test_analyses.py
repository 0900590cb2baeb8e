"""Each method gives its command's rows and warnings, and what the samples' scripts staged."""

import dataclasses
import io
import subprocess
import warnings
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow.parquet as pq
import pytest

import ioquery
from program import FORMATS, INCIDENTS, IOQUERY, ROOT, SAMPLES, rows, run

NOISY = INCIDENTS / "noisy_neighbour"
EVERY_TABLE = FORMATS[-1]
MIXED, THROTTLED, WRITEBACK = (SAMPLES / name for name in ("mixed", "throttled", "writeback"))
THINNED = ROOT / "query/tests/cases/yesterday"
WAITS = ROOT / "query/tests/cases/rocksdb_commits"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def _width_of_no_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


def assert_same(result, *arguments):
    command = [IOQUERY, *map(str, arguments), "--format", "parquet"]
    printed = subprocess.run(command, capture_output=True, check=True)
    expected, table = pq.read_table(io.BytesIO(printed.stdout)), result.to_arrow()
    assert len(expected) > 0
    assert table.schema == expected.schema
    for name, column in expected.to_pydict().items():
        # Sums of floats depend on the order in which threads end.
        close = [pytest.approx(value) if isinstance(value, float) else value for value in column]
        assert table[name].to_pylist() == close
    return [line.split(": ", 2)[2] for line in printed.stderr.decode().splitlines()]


@pytest.mark.parametrize(
    ("path", "keywords", "words"),
    [
        (EVERY_TABLE, {}, "info"),
        (NOISY, {}, "incidents"),
        (EVERY_TABLE, {}, "latency"),
        (THINNED, {"by": "cgroup"}, "latency --by cgroup"),
        (
            MIXED,
            {
                "by": ["op", "cgroup"],
                "op": ("read", "write"),
                "interval": timedelta(seconds=2),
                "stage": "d2c",
            },
            "latency --by op,cgroup --op read,write --interval 2s --stage d2c",
        ),
        (MIXED, {"histogram": True, "comm": "backup"}, "latency --histogram --comm backup"),
        (MIXED, {"device": "vg0-data", "since": "3s"}, "breakdown --device vg0-data --since 3s"),
        (
            SAMPLES / "owners",
            {"by": "file", "file": "export", "sort": "bytes", "limit": 1},
            "top --by file --file export --sort bytes --limit 1",
        ),
        (SAMPLES / "half-cached", {"by": "file"}, "vfs --by file"),
        (THROTTLED, {"slowest": 3, "op": "write"}, "vfs --slowest 3 --op write"),
        (WAITS, {"by": "kind", "limit": 2}, "waits --by kind --limit 2"),
        (WAITS, {"totals": True}, "waits --totals"),
        (WRITEBACK, {"totals": True}, "writeback --totals"),
        (THROTTLED, {"kind": "dirty", "min": timedelta(milliseconds=5)}, "throttle --kind dirty --min 5ms"),
        (NOISY, {"by": "process", "limit": 1}, "neighbours --by process --limit 1"),
        (INCIDENTS / "writeback_burst", {"latency": True}, "overlap --latency"),
        (INCIDENTS / "misaligned", {}, "alignment"),
        (NOISY, {"stage": "q2d", "unit": "database.service"}, "heatmap --stage q2d --unit database.service"),
        (NOISY, {"act_mask": "complete", "until": "8s"}, "events --act-mask complete --until 8s"),
        (NOISY, {"pid": [216]}, "explain --pid 216"),
        (NOISY, {"at": "5s"}, "compare --at 5s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rows_and_warnings_are_the_commands(path, keywords, words):
    command, *flags = words.split()
    recording = ioquery.open(path)
    getattr(recording, command)(**keywords)
    # The second answer needs the warnings as much as the first.
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = getattr(recording, command)(**keywords)
    said = assert_same(result, command, path, *flags)
    assert [str(warning.message) for warning in caught] == list(result.warnings) == said
    assert {(it.category, it.filename) for it in caught} <= {(ioquery.RecordingWarning, __file__)}


def test_what_the_scripts_staged():
    owners = ioquery.open(SAMPLES / "owners").top(by=["cgroup", "file"], op="write", file="/srv/").to_polars()
    assert {(row["cgroup"], row["write_bytes"]) for row in owners.to_dicts()} == {
        ("/export.service", 8 * MIB),
        ("/logger.service", 4 * MIB),
    }
    cached = ioquery.open(SAMPLES / "half-cached")
    assert cached.vfs(by="op", op="read").to_pandas()["count"].tolist() == [1024]
    assert cached.latency(op="read", comm="database").to_pandas()["count"].tolist() == [512]


def test_a_finding_has_all_that_the_json_has_and_names_the_backup():
    diagnosis, expected = ioquery.open(NOISY).diagnose(), rows("diagnose", NOISY)
    ((finding,), (described,)) = diagnosis.findings, expected["findings"]
    assert (finding.cause, finding.culprit) == ("noisy_neighbour", "/backup.service")
    assert (finding.until - finding.since).total_seconds() == pytest.approx(3, abs=0.2)
    assert list(diagnosis.notes) == expected["notes"]
    assert {field.name for field in dataclasses.fields(finding) if field.name[0] != "_"} == described.keys()
    for evidence, piece in zip(finding.evidence, described.pop("evidence"), strict=True):
        assert (evidence.text, evidence.sql) == (piece["text"], piece["sql"])
        found = evidence.rows.to_arrow().to_pylist()
        assert [{name: it for name, it in row.items() if it is not None} for row in found] == piece["rows"]
    for name, value in described.items():
        convert = datetime.fromisoformat if name in ("since", "until") else lambda it: it
        assert getattr(finding, name) == (tuple(value) if isinstance(value, list) else convert(value))
    assert_same(diagnosis, "diagnose", NOISY)


def test_a_healthy_recording_has_no_finding():
    diagnosis = ioquery.open(INCIDENTS / "healthy_idle").diagnose()
    assert (diagnosis.findings, len(diagnosis.to_pandas())) == ((), 0)
    assert repr(diagnosis).splitlines()[0] == run("diagnose", INCIDENTS / "healthy_idle").splitlines()[0]


def test_a_filter_that_matches_nothing_is_no_clean_bill():
    with pytest.warns(ioquery.RecordingWarning, match="databse matches nothing"):
        diagnosis = ioquery.open(NOISY).diagnose(comm="databse")
    assert "No finding" not in repr(diagnosis) + diagnosis._repr_html_()


def test_times_are_text_datetimes_or_durations():
    recording = ioquery.open(NOISY)

    def count(opened=recording, **period):
        return opened.sql("SELECT count(*) FROM io", **period).to_arrow()[0][0].as_py()

    middle = datetime(2026, 12, 25, 15, 14, 36, 250000, UTC)
    times = recording.table("io").to_pandas().ts
    later = (times >= middle).sum()
    assert 0 < later < len(times)
    in_india, local = (
        middle.astimezone(timezone(timedelta(hours=5.5))),
        middle.astimezone().replace(tzinfo=None),
    )
    for time in middle, in_india, local, local.time(), pd.Timestamp(middle), "2026-12-25T15:14:36.25Z":
        assert count(since=time) == later
    assert 0 < count(since=timedelta(seconds=4)) == count(since="4s") < len(times)

    narrow = ioquery.open(NOISY, since=middle)
    assert (count(narrow), count(narrow, since=None)) == (later, len(times))
    assert narrow.diagnose(at=middle).findings[0].cause == "noisy_neighbour"


def test_a_comparison_takes_a_path_or_a_recording():
    before, slow = INCIDENTS / "healthy_idle", INCIDENTS / "slow_device"
    assert_same(ioquery.open(before).compare(slow), "compare", before, slow)
    result = ioquery.open(before, since="3s").compare(ioquery.open(slow, until="1s"))
    assert_same(result, "compare", before, slow, "--before-since", "3s", "--until", "1s")


def test_folded_stacks_are_the_commands_lines_as_rows():
    lines = run("waits", WAITS, "--folded").splitlines()
    stacks = ioquery.open(WAITS).waits(folded=True).to_pandas()
    microseconds = sum(int(line.rsplit(" ", 1)[1]) for line in lines)
    assert 0 < microseconds == pytest.approx(stacks.blocked_ns.sum() / 1000, abs=len(stacks))


def test_the_sql_and_the_tables_are_the_commands():
    recording = ioquery.open(MIXED)
    assert recording.top(by="op").show_sql() == run("top", MIXED, "--by", "op", "--show-sql")
    assert recording.heatmap().show_sql() == run("heatmap", MIXED, "--show-sql")
    assert_same(recording.tables("io"), "tables", "io")
    assert_same(
        ioquery.open(THINNED).table("thinned.io_totals"), "sql", THINNED, "SELECT * FROM thinned.io_totals"
    )


def test_the_report_is_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = ioquery.open(NOISY).report(device="nullb0")
    assert list(tmp_path.iterdir()) == [path] == [tmp_path / "report.html"]
    assert path.read_text() == run("report", NOISY, "--device", "nullb0", "--out", "-")


def test_a_view_lasts_and_misleads_no_analysis():
    recording = ioquery.open(MIXED)
    before = recording.latency().to_arrow()
    recording.sql("CREATE VIEW io AS SELECT 1 AS one")
    assert recording.table("io").to_arrow().to_pylist() == [{"one": 1}]
    assert recording.latency().to_arrow() == before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda it: it.sql("SELEC 1"), ioquery.QueryError, "bad SQL"),
        (lambda it: it.sql("-"), ioquery.QueryError, "bad SQL"),
        (lambda it: it.sql("-- nothing"), ioquery.QueryError, "the query is empty"),
        (lambda it: it.sql("SELECT 1 / (bytes - bytes) FROM io"), ioquery.QueryError, "Divide by zero"),
        (lambda it: it.table('io"; SELECT 1; --'), ioquery.QueryError, "not found"),
        (lambda it: it.latency(by="colour"), ioquery.UsageError, "'colour' for 'by'\n.*possible values"),
        (lambda it: it.latency(interval=1), ioquery.UsageError, "such as 500ms"),
        (lambda it: it.latency(device=[]), ioquery.UsageError, "device is empty"),
        (lambda it: it.latency(device="--help"), ioquery.UsageError, 'no device "--help"'),
        (lambda it: it.latency(since="teatime"), ioquery.UsageError, "expected a time"),
        (lambda it: it.vfs(histogram=True, slowest=1), ioquery.UsageError, "'histogram' cannot be used"),
        (lambda it: it.explain(io=10**9), ioquery.UsageError, "no I/O with the io_id"),
        (lambda it: it.info().show_sql(), ioquery.UsageError, "no SQL"),
        (lambda it: it.latency(since="2040-01-01"), ioquery.RecordingError, "nothing was recorded"),
        (lambda it: it.compare("/nonexistent"), ioquery.RecordingError, "no recording at /nonexistent"),
        (lambda it: it.report("/nonexistent/report.html"), ioquery.Error, "/nonexistent/report.html"),
        (lambda it: it.latency(devices="sda"), TypeError, r"latency\(\) got .* 'devices'"),
        (lambda it: it.table("io", device="sda"), TypeError, r"table\(\) got .* 'device'"),
        (lambda it: it.latency(since=1.5), TypeError, "since cannot be a float"),
        (lambda it: it.latency(device=False), TypeError, "device cannot be a bool"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_an_exception_and_spoils_nothing(call, error, message, capfd):
    recording = ioquery.open(MIXED)
    with pytest.raises(error, match=message) as raised:
        call(recording)
    assert raised.type is error
    assert len(recording.table("segments").to_arrow()) > 0
    assert capfd.readouterr() == ("", "")


def test_warnings_can_be_made_errors():
    recording = ioquery.open(MIXED)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ioquery.RecordingWarning, match="not recorded"),
    ):
        recording.table("vfs")
