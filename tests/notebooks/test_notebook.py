"""Executes the notebook in a Jupyter kernel, and checks what it computed."""

import base64
import json
import os

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from program import FORMATS, INCIDENTS, IOQUERY, SAMPLES, rows, sql

NOISY = INCIDENTS / "noisy_neighbour"
REPORT = """
import json
print(json.dumps({
    "heat": {device: counts.tolist() for (_, device), counts in heat_maps.items()},
    "blame": blame_table.reset_index().to_dict("records"),
}))
"""


def read_notebook():
    return nbformat.read(SAMPLES / "notebook.ipynb", as_version=4)


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    (folder / "ioquery").symlink_to(IOQUERY)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "IPYTHONDIR": str(folder)}

    def execute(recording=None):
        notebook = read_notebook()
        cells = {cell.id: cell for cell in notebook.cells}
        if recording:
            cells["parameters"].source += f"\nRECORDING = {str(recording)!r}"
        notebook.cells.append(nbformat.v4.new_code_cell(REPORT))
        NotebookClient(notebook, startup_timeout=600).execute(cwd=SAMPLES, env=environment)
        printed = "".join(output.text for output in notebook.cells[-1].outputs)
        return json.loads(printed) | {"cells": cells}

    return execute


@pytest.fixture(scope="module")
def as_shipped(execute):
    return execute()


def ios_with_latency(recording):
    counts = sql(recording, "SELECT device, count(*) AS n FROM io WHERE q2c_ns IS NOT NULL GROUP BY device")
    return {row["device"]: row["n"] for row in counts}


def ios_drawn(result):
    return {device: sum(map(sum, counts)) for device, counts in result["heat"].items()}


def test_it_is_valid_and_has_no_outputs():
    notebook = read_notebook()
    nbformat.validate(notebook)
    assert [cell.id for cell in notebook.cells if cell.get("outputs") or cell.get("execution_count")] == []


def test_the_heat_map_holds_every_io_and_shows_the_backup(as_shipped):
    assert ios_drawn(as_shipped) == ios_with_latency(NOISY)
    columns = as_shipped["heat"]["nullb0"]

    def mean_row(columns):
        return sum(row * n for column in columns for row, n in enumerate(column)) / sum(map(sum, columns))

    # The backup runs in the middle third.
    assert mean_row(columns[30:60]) > mean_row(columns[:30] + columns[60:]) + 10
    (picture,) = as_shipped["cells"]["heat-map"].outputs
    assert base64.b64decode(picture.data["image/png"]).startswith(b"\x89PNG")


def test_the_blame_table_names_the_backup_with_the_figures_of_ioquery(as_shipped):
    table = as_shipped["blame"]
    charged = [row["charged_to"] for row in table if row["victim"] == "/database.service"]
    assert set(charged) - {"itself", "nobody"} == {"/backup.service"}
    found = {(row["victim"], row["charged_to"]): row for row in table}
    pairs = rows("neighbours", NOISY, "--by", "cgroup")
    assert pairs
    for pair in pairs:
        row = found[pair["victim"], pair["aggressor"]]
        assert row["wait_ms"] == pytest.approx(pair["wait_ns"] / 1e6)
        assert row["blocked_ms"] == pytest.approx(pair["blocked_ns"] / 1e6)
        assert row["share_pct"] == pytest.approx(pair["share_pct"], abs=0.05)
    assert "/backup.service" in as_shipped["cells"]["blame"].outputs[0].data["text/html"]


def test_a_recording_with_stacks_losses_and_unfinished_ios(execute):
    recording = FORMATS[-1]
    result = execute(recording)
    assert ios_drawn(result) == ios_with_latency(recording)
    (total,) = sql(recording, "SELECT sum(wait_ns) / 1e6 AS ms FROM blame")
    assert sum(row["wait_ms"] for row in result["blame"]) == pytest.approx(total["ms"])
    (lost,) = sql(recording, "SELECT sum(events) AS n FROM loss")
    assert f"{lost['n']} events were lost" in "".join(
        output.text for output in result["cells"]["export"].outputs
    )


def test_a_wrong_path_stops_with_the_message_of_ioquery(execute, tmp_path):
    with pytest.raises(CellExecutionError, match="holds no recording"):
        execute(tmp_path)
