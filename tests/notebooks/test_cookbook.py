"""Each query finds what the script that made a sample put there."""

import pytest

from program import SAMPLES, sql

MIB = 1 << 20
MS = 1_000_000


@pytest.fixture
def ask(request):
    """Runs the query that the test is named after."""
    query = (SAMPLES / f"cookbook/{request.node.name.removeprefix('test_')}.sql").read_text()
    return lambda sample: sql(SAMPLES / sample, query)


def test_every_query_has_a_test():
    queries = [path.stem for path in SAMPLES.glob("cookbook/*.sql")]
    assert queries
    assert [name for name in queries if f"test_{name}" not in globals()] == []


def test_bytes_by_owner(ask):
    assert sorted(tuple(row.values()) for row in ask("owners")) == [
        (f"/{name}.service", name, f"{folder}/{name}.out", size * MIB)
        for name, size in (("export", 8), ("logger", 4))
        for folder in ("/mnt", "/srv")
    ]


def test_failed_sectors(ask):
    (row,) = ask("incidents/io_errors")
    assert (row["op"], row["error"], row["first_sector"], row["last_sector"]) == ("read", 5, 2048, 2079)
    assert ask("mixed") == []


def test_rate_by_second(ask):
    answer = ask("mixed")
    backup = [row for row in answer if row["cgroup"] == "/backup.service"]
    assert len(backup) in (2, 3)
    assert all(row["bytes"] == row["ios"] * 128 * 1024 for row in backup)
    # 150 reads and 20 writes a second, counted once although they pass through two devices.
    database = [row["ios"] for row in answer if row["cgroup"] == "/database.service"]
    assert sum(database) == pytest.approx(6 * 170, rel=0.01)


def test_reads_reaching_disk(ask):
    assert ask("half-cached") == [{"cgroup": "/", "calls": 1024, "disk_reads": 512}]


def test_slow_syncs(ask):
    (row,) = ask("incidents/slow_flush")
    assert (row["comm"], row["file"]) == ("database", "/srv/log")
    # Each sync commits the journal, which takes a flush of 60 ms, for four seconds.
    assert 60 * MS <= row["median_ns"] < 120 * MS
    assert row["syncs"] * row["median_ns"] == pytest.approx(4000 * MS, rel=0.2)
    assert row["journal_pct"] > 50


def test_stuck_ios(ask):
    (row,) = ask("incidents/stuck_io")
    assert (row["comm"], row["op"], row["sector"]) == ("logger", "write", 100 * 8)
    assert row["age_ns"] > 4000 * MS
    assert ask("incidents/noisy_neighbour") == []


def test_throttled_cgroups(ask):
    total_ns = {(row["cgroup"], row["kind"]): row["total_ns"] for row in ask("throttled")}
    assert {("/backup.service", "dirty"), ("/backup.service", "io_max")} < set(total_ns)
    assert [kind for cgroup, kind in total_ns if cgroup == "/report.service"] == ["io_max"]
    # 100 reads at 50 a second, less the time that they took.
    assert 1500 * MS < total_ns["/report.service", "io_max"] <= 2000 * MS


def test_waits_for_neighbours(ask):
    answer = [row for row in ask("incidents/noisy_neighbour") if row["victim"] == "/database.service"]
    assert {(row["device"], row["aggressor"]) for row in answer} == {("nullb0", "/backup.service")}
    # While the backup ran, most of the latency of the database's one thread was its doing.
    (meanwhile,) = sql(
        SAMPLES / "incidents/noisy_neighbour",
        """SELECT sum(q2c_ns) AS ns
           FROM io, (SELECT min(ts_ns) AS start_ns, max(ts_ns + q2c_ns) AS end_ns
                     FROM io WHERE comm = 'backup')
           WHERE comm = 'database' AND ts_ns + q2c_ns > start_ns AND ts_ns < end_ns""",
    )
    assert meanwhile["ns"] / 2 < sum(row["blocked_ns"] for row in answer) <= meanwhile["ns"]
    assert len(answer) <= 5
    assert ask("incidents/other_disk") == []


def test_writeback_reasons(ask):
    pages = {row["reason"]: row["pages"] for row in ask("writeback")}
    assert list(pages) == ["background", "periodic", "sync"]
    # The kernel's nr_written grew by this.
    assert sum(pages.values()) == pytest.approx(7681, rel=0.001)
