"""The fleet queries on Spark give ioquery's answers.

The fleet is synthetic: each host is a real recording, exported under another name, and some
of their disks are given a model.
"""

import csv
import os
import runpy
import statistics
import subprocess
from datetime import date, timedelta

import pytest
from pyspark.sql import SparkSession

from program import FORMATS, INCIDENTS, IOQUERY, SAMPLES, rows, run, sql

FLEET = SAMPLES / "fleet"
RUNNER = runpy.run_path(str(FLEET / "run.py"))
LOCAL_SPARK = {
    "spark.master": "local[1]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # A run this short does not repay the optimising compiler.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.sql.shuffle.partitions": "2",
}
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
# Both ioquery and the queries give percentiles within 0.05%.
PERCENTILE_ERROR = 0.001

HOSTS = {
    "one-ms": INCIDENTS / "io_errors",
    "two-ms": INCIDENTS / "noisy_neighbour",
    "four-ms": SAMPLES / "half-cached",
    "other-model": INCIDENTS / "noisy_neighbour",
    "swapped": SAMPLES / "half-cached",
    "flushing": INCIDENTS / "writeback_burst",
    "lossy": FORMATS[-1],
}
# The model and serial number that each piece of a host's export gives.
DRIVES = {
    "one-ms": [("A", "1")],
    "two-ms": [("A", "2"), ("A", "2")],
    "four-ms": [("A", "4")],
    "other-model": [("B", "5")],
    "swapped": [("A", "6"), ("A", "7")],
}


def export_as(host, recording, fleet, scratch):
    run("export", recording, "--out", scratch)
    for folder in scratch.glob("[a-z]*/host=*"):
        table = fleet / folder.parent.name
        table.mkdir(parents=True, exist_ok=True)
        folder.rename(table / f"host={host}")


def name_drives(host, fleet):
    (exported,) = fleet.glob(f"devices/host={host}/*/*")
    exported.unlink()
    for piece, (model, serial) in enumerate(DRIVES[host]):
        query = (
            f"SELECT * EXCEPT (host, model, serial), '{model}' AS model, '{serial}' AS serial FROM devices"
        )
        with exported.with_stem(str(piece)).open("wb") as file:
            subprocess.run(
                [IOQUERY, "sql", HOSTS[host], query, "--format", "parquet"], stdout=file, check=True
            )


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for host, recording in HOSTS.items():
        export_as(host, recording, folder, tmp_path_factory.mktemp("export"))
    for host in DRIVES:
        name_drives(host, folder)
    return folder


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    warehouse = {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    spark = SparkSession.builder.config(map=LOCAL_SPARK | warehouse).getOrCreate()

    def ask(export, name, *dates):
        answer = RUNNER["query_export"](spark, str(export), (FLEET / f"{name}.sql").read_text(), *dates)
        return [row.asDict() for row in answer.collect()]

    yield ask
    spark.stop()


def submit(*arguments, cwd):
    settings = [word for key, value in LOCAL_SPARK.items() for word in ("--conf", f"{key}={value}")]
    command = ["spark-submit", *settings, FLEET / "run.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_every_query_has_a_test():
    queries = [path.stem for path in FLEET.glob("*.sql")]
    assert queries
    assert [name for name in queries if f"test_{name}" not in globals()] == []


def test_the_runner_knows_every_table():
    tables = {row["table"] for row in rows("tables")}
    assert {RUNNER["TABLE_REFERENCE"].search(f"from {table}")[1] for table in tables} == tables


def test_worst_devices(ask, fleet):
    query = """
        SELECT device, count(*) AS ios, count(*) FILTER (WHERE error > 0 AND error NOT IN (11, 95)) AS failed,
               count(*) FILTER (WHERE state = 'in_flight') AS unfinished, avg(q2c_ns) AS mean_ns,
               percentile_cont(q2c_ns, 0.99) AS p99_ns, max(q2c_ns) AS max_ns,
               (SELECT coalesce(sum(events), 0) FROM loss) AS host_lost_events
        FROM io GROUP BY device"""
    expected = {}
    for host, recording in HOSTS.items():
        for row in sql(recording, query):
            expected[host, row["device"]] = row | {
                "host": host,
                "mean_ns": row["mean_ns"] and pytest.approx(row["mean_ns"], abs=1),
                "p99_ns": row["p99_ns"] and pytest.approx(row["p99_ns"], rel=PERCENTILE_ERROR),
            }
    answer = ask(fleet, "worst_devices")
    assert len(answer) == len(expected)
    assert {(row["host"], row["device"]): row for row in answer} == expected
    assert "one-ms" in {row["host"] for row in answer if row["failed"]}
    order = [(row["failed"], row["p99_ns"] or float("inf")) for row in answer]
    assert order == sorted(order, reverse=True)


def test_slow_drives(ask, fleet):
    # The only work that three drives of a model have in common.
    query = """
        SELECT count(*) AS requests, percentile_cont(d2c_ns, 0.5) AS median_ns FROM requests
        WHERE op = 'read' AND bytes = 4096 AND depth = 1 AND error = 0 AND d2c_ns IS NOT NULL"""
    expected = {host: sql(HOSTS[host], query)[0] for host in ("four-ms", "two-ms", "one-ms")}
    usual_ns = statistics.median(row["median_ns"] for row in expected.values())
    answer = ask(fleet, "slow_drives")
    assert [row["host"] for row in answer] == list(expected)
    for row in answer:
        own = expected[row["host"]]
        assert (row["model"], row["serial"]) == DRIVES[row["host"]][0]
        assert row["requests"] == own["requests"]
        assert row["typical_ns"] == pytest.approx(own["median_ns"], rel=PERCENTILE_ERROR)
        assert row["model_typical_ns"] == pytest.approx(usual_ns, rel=PERCENTILE_ERROR)
        assert row["slowdown"] == pytest.approx(own["median_ns"] / usual_ns, abs=0.01)


def test_top_aggressors(ask, fleet):
    pairs = {}
    for host, recording in HOSTS.items():
        for pair in rows("neighbours", recording, "--by", "cgroup", "--limit", 1000):
            pairs.setdefault(pair["aggressor"], []).append(pair | {"host": host})
    expected = [
        {
            "aggressor": aggressor,
            "hosts": len({pair["host"] for pair in own}),
            "victims": len({pair["victim"] for pair in own}),
            "wait_ns": sum(pair["wait_ns"] for pair in own),
            "blocked_ns": sum(pair["blocked_ns"] for pair in own),
        }
        for aggressor, own in pairs.items()
    ]
    answer = ask(fleet, "top_aggressors")
    assert answer == sorted(expected, key=lambda row: (-row["blocked_ns"], -row["wait_ns"], row["aggressor"]))
    assert {row["aggressor"] for row in answer[:2]} == {"/backup.service", "/import.service"}


def test_dates_choose_partitions_and_a_host_of_digits_keeps_its_name(ask, tmp_path):
    fleet = tmp_path / "fleet"
    export_as("007", SAMPLES / "half-cached", fleet, tmp_path / "export")
    (folder,) = fleet.glob("io/*/date=*")
    day, one_day = date.fromisoformat(folder.name.removeprefix("date=")), timedelta(days=1)
    assert [row["host"] for row in ask(fleet, "worst_devices", day, day)] == ["007"]
    assert ask(fleet, "worst_devices", day + one_day, date.max) == []
    assert ask(fleet, "worst_devices", date.min, day - one_day) == []


def test_spark_submit_prints_the_answer_as_csv(ask, fleet, tmp_path):
    result = submit(fleet, FLEET / "top_aggressors.sql", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    expected = [{name: str(value) for name, value in row.items()} for row in ask(fleet, "top_aggressors")]
    assert list(csv.DictReader(result.stdout.splitlines())) == expected


def test_a_missing_table_is_an_error_and_no_empty_answer(tmp_path):
    result = submit(tmp_path, FLEET / "top_aggressors.sql", cwd=tmp_path)
    assert result.returncode != 0
    assert "no folder for a table without rows" in result.stdout + result.stderr
