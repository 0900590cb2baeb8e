"""What can be opened, what Ctrl-C stops, and what is left behind."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

import ioquery
from bucket import Bucket
from program import INCIDENTS, SAMPLES, rows, run, sql

NOISY = INCIDENTS / "noisy_neighbour"
COUNT = "SELECT count(*) AS n FROM io"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def bucket(monkeypatch):
    with Bucket(NOISY) as server:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in server.settings.items():
            monkeypatch.setenv(name, value)
        yield server
        server.flowing.set()
        server.shutdown()


def count(recording, **period):
    return recording.sql(COUNT, **period).to_arrow().to_pylist()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def working_threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((task / "comm").read_text().strip())
    return {"ioquery", "iorec-query"}.intersection(names)


def interrupt(work, when):
    """The thread that sends Ctrl-C can run only if the work has let go of Python's lock."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Thread(target=lambda: (wait_until(when), os.kill(os.getpid(), signal.SIGINT)))
    sender.start()
    with pytest.raises(KeyboardInterrupt):
        work()
    sender.join()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("name", "command"),
    [("case.tar.gz", ["share"]), ("capture", ["export", "--format", "blktrace"])],
)
def test_a_bundle_or_a_capture_is_read_once_and_its_copy_removed(name, command, tmp_path, scratch):
    path = tmp_path / name
    run(*command, NOISY, "--out", path)
    whole, part, latency = sql(path, COUNT), sql(path, COUNT, "--since", "4s"), rows("latency", path)
    with ioquery.open(path) as recording:
        said = recording.latency().warnings
        path.unlink()
        assert (count(recording), count(recording, since="4s")) == (whole, part)
        assert recording.latency().to_arrow()["p99_ns"].to_pylist() == [row["p99_ns"] for row in latency]
        for seconds in range(1, 12):
            assert recording.latency(since=f"{seconds}s").warnings == said
        assert count(recording, until="0s") == whole
        assert list(scratch.iterdir())
    assert list(scratch.iterdir()) == []


def test_an_export_and_a_fleet_by_relative_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("export", NOISY, "--out", "./-export")
    shutil.copytree(NOISY, "fleet/one")
    shutil.copytree(SAMPLES / "mixed", "fleet/two")
    export, fleet = ioquery.open("-export"), ioquery.open(Path("fleet"))
    monkeypatch.chdir("/")
    (noisy,), (mixed,) = sql(NOISY, COUNT), sql(SAMPLES / "mixed", COUNT)
    assert (count(export), count(fleet)) == ([noisy], [{"n": noisy["n"] + mixed["n"]}])


def test_a_bucket_is_not_listed_again(bucket):
    recording = ioquery.open("s3://evidence")
    assert count(recording) == sql(NOISY, COUNT)
    listings = bucket.listings
    assert count(recording) == [{"n": sum(recording.top(by="device").to_arrow()["ios"].to_pylist())}]
    assert recording.diagnose().findings[0].culprit == "/backup.service"
    assert bucket.listings == listings


def test_what_cannot_be_opened_leaves_nothing(tmp_path, scratch):
    (tmp_path / "notes.txt").write_text("Dear vendor\n")
    (tmp_path / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    for name in "absent", "notes.txt", "cut.tar.gz":
        with pytest.raises(ioquery.RecordingError, match=name):
            ioquery.open(tmp_path / name)
    with pytest.raises(ioquery.UsageError, match="'memory'"):
        ioquery.open(NOISY, memory="plenty")
    assert list(scratch.iterdir()) == []


def test_the_memory_is_bounded():
    with pytest.raises(ioquery.QueryError, match="--memory is 1"):
        ioquery.open(NOISY, memory=1024).diagnose()


def test_ctrl_c_stops_a_query():
    recording = ioquery.open(NOISY)
    wait_until(lambda: not working_threads())
    endless = "SELECT max(value % 7) FROM generate_series(1, 1000000000000000)"
    interrupt(lambda: recording.sql(endless), when=lambda: "iorec-query" in working_threads())
    wait_until(lambda: not working_threads())
    assert count(recording) == sql(NOISY, COUNT)


def test_ctrl_c_leaves_a_diagnosis_that_cannot_go_on(bucket):
    recording = ioquery.open("s3://evidence")
    bucket.flowing.clear()
    interrupt(recording.diagnose, when=bucket.is_stalled.is_set)
    bucket.flowing.set()
    assert recording.diagnose().findings[0].culprit == "/backup.service"
    wait_until(lambda: not working_threads())


def test_ctrl_c_stops_an_import(tmp_path, scratch):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    # It is synthetic: reads that are queued and never end.
    capture = tmp_path / "blkparse.txt"
    with capture.open("w") as file:
        for n in range(1_500_000):
            print(f"  8,0    0 {n + 1:8} {n / 1e5:15.9f}   100  Q   R {n * 8} + 8 [reader]", file=file)
    start = bytes_read()
    interrupt(lambda: ioquery.open(capture), when=lambda: bytes_read() > start + 2_000_000)
    wait_until(lambda: not working_threads())
    assert bytes_read() < start + capture.stat().st_size / 2
    assert list(scratch.iterdir()) == []


def test_the_process_keeps_its_signals_its_streams_and_no_files(scratch):
    script = f"""
import os, sys, ioquery, pyarrow
def handlers():
    # The C library has two signals of its own, beyond these.
    lines = [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigIgn"))]
    return [int(line.split()[1], 16) % 2**31 for line in lines]
before = handlers()
ioquery.open({str(NOISY)!r}).latency()
assert not os.listdir({str(scratch)!r}), "it was not closed when it was dropped"
recording = ioquery.open({str(NOISY)!r})
if os.fork() == 0:
    sys.exit()
assert os.wait()[1] == 0 and os.listdir({str(scratch)!r})
recording.diagnose()
try:
    # Arrow panics when a column's text passes 2 GiB.
    recording.sql("SELECT repeat('x', 1000000) FROM range(8000)")
except ioquery.QueryError as error:
    print(str(error).split(":")[0], end="")
reader = pyarrow.RecordBatchReader.from_stream(recording.sql("SELECT * FROM range(1000000000000)"))
reader.read_next_batch()
assert handlers() == before
"""
    result = subprocess.run([sys.executable, "-W", "ignore", "-c", script], capture_output=True, check=False)
    assert (result.returncode, result.stderr, list(scratch.iterdir())) == (0, b"", [])
    assert result.stdout == b"the SQL engine could not run this query"
