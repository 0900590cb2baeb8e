"""Executes the notebook in a Jupyter kernel, and checks what it computed."""

import base64
import json
import os
from collections import Counter

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from program import FORMATS, INCIDENTS, SAMPLES, rows, sql

NOISY = INCIDENTS / "noisy_neighbour"
REPORT = """
import json
print(json.dumps({
    "heat": heat_map.to_arrow().select(["device", "count"]).to_pylist(),
    "blame": json.loads(blame.to_json(orient="records")),
    "steps": steps.to_arrow().select(["step", "owner"]).to_pylist(),
}))
"""


def read_notebook():
    return nbformat.read(SAMPLES / "notebook.ipynb", as_version=4)


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    environment = os.environ | {"IPYTHONDIR": str(folder)}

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
    return sum((Counter({cell["device"]: cell["count"]}) for cell in result["heat"]), Counter())


def shown(result, cell, kind="text/html"):
    (output,) = (output for output in result["cells"][cell].outputs if output.output_type != "stream")
    return output.data[kind]


def test_it_is_valid_and_has_no_outputs():
    notebook = read_notebook()
    nbformat.validate(notebook)
    assert [cell.id for cell in notebook.cells if cell.get("outputs") or cell.get("execution_count")] == []


def test_the_finding_and_the_pictures_show_themselves(as_shipped):
    assert "noisy_neighbour on nullb0</h4>" in shown(as_shipped, "diagnosis")
    assert ios_drawn(as_shipped) == ios_with_latency(NOISY)
    assert "<svg" in shown(as_shipped, "heat-map")
    assert base64.b64decode(shown(as_shipped, "latency", "image/png")).startswith(b"\x89PNG")


def test_it_ends_at_a_read_of_the_database_behind_the_backup(as_shipped):
    first, *others = as_shipped["steps"]
    assert "database" in first["owner"]
    assert any("backup" in (step["owner"] or "") for step in others)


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
    assert "/backup.service" in shown(as_shipped, "blame")


def test_a_recording_with_stacks_losses_and_unfinished_ios(execute):
    recording = FORMATS[-1]
    result = execute(recording)
    assert ios_drawn(result) == ios_with_latency(recording)
    (total,) = sql(recording, "SELECT sum(wait_ns) / 1e6 AS ms FROM blame")
    assert sum(row["wait_ms"] for row in result["blame"]) == pytest.approx(total["ms"])
    (lost,) = sql(recording, "SELECT sum(events) AS n FROM loss")
    assert f"lost {lost['n']} events" in shown(result, "heat-map")


def test_a_wrong_path_stops_with_the_message_of_ioquery(execute, tmp_path):
    with pytest.raises(CellExecutionError, match="holds no recording"):
        execute(tmp_path)
