"""Runs the ioquery that IOQUERY names."""

import json
import os
import subprocess
from pathlib import Path

IOQUERY = Path(os.environ["IOQUERY"])
ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
INCIDENTS = SAMPLES / "incidents"
FORMATS = sorted((ROOT / "query/tests/recordings").glob("format-*"))


def run(*arguments, stdin=""):
    command = [IOQUERY, *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def rows(*arguments, stdin=""):
    return json.loads(run(*arguments, "--format", "json", stdin=stdin))


def sql(recording, query, *flags):
    return rows("sql", recording, "-", *flags, stdin=query)
