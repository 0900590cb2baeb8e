"""The installed wheel: its command, its types, and the names that it promises."""

import dataclasses
import inspect
import os
import re
import signal
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import ioquery
from program import IOQUERY, ROOT, SAMPLES, run

INSTALLED = Path(sys.executable).with_name("ioquery")
MIXED = SAMPLES / "mixed"
# Python has no use for these, or has them in another form.
NO_METHOD = {"import", "export", "share", "shell", "view", "completions", "help"}
NO_KEYWORD = {"help", "format", "memory", "show_sql", "follow", "line_format"}
COMMANDS = sorted(set(re.findall(r"^  (\w+)  ", run("--help"), re.MULTILINE)) - NO_METHOD)


def parameters(function):
    """As text, in order, with a * before those that are only keywords."""
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = typing.get_args(parameter.annotation)
            yield from (f"*{keyword}" for keyword in keywords.__annotations__)
        elif name != "self":
            yield "*" * (parameter.kind is parameter.KEYWORD_ONLY) + name


def surface():
    def describe(name, thing):
        return f"{name}({', '.join(parameters(thing))})" if inspect.isfunction(thing) else name

    for name in ioquery.__all__:
        thing = getattr(ioquery, name)
        if not inspect.isclass(thing):
            yield describe(name, thing)
            continue
        yield f"{name}: {', '.join(base.__name__ for base in thing.__bases__)}"
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else []
        for member, value in sorted((dict.fromkeys(field.name for field in fields) | vars(thing)).items()):
            if not member.startswith("_") or member in ("__enter__", "__arrow_c_stream__"):
                yield describe(f"{name}.{member}", value)


def outcome(*command):
    result = subprocess.run(command, capture_output=True, input=b"SELECT 1 AS one", check=False)
    return result.returncode, result.stdout, result.stderr


def test_it_is_the_installed_copy_with_its_types_and_one_binary():
    folder = Path(ioquery.__file__).parent
    assert folder.is_relative_to(sys.prefix)
    assert not folder.is_relative_to(ROOT)
    assert {"py.typed", "_native.pyi"} <= {path.name for path in folder.iterdir()}
    assert INSTALLED.read_text().startswith("#!")
    assert run("--version").split() == ["ioquery", ioquery.__version__]


def test_the_public_names_are_those_promised():
    """Add to the list what you mean to keep. Take nothing out of it."""
    assert list(surface()) == Path(__file__).with_name("promised.txt").read_text().splitlines()
    assert {name for name in vars(ioquery) if not name.startswith("_")} <= set(ioquery.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_of_each_command_is_a_keyword(command):
    flags = re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", run(command, "--help"), re.MULTILINE)
    keywords = {name.lstrip("*") for name in parameters(getattr(ioquery.Recording, command))}
    assert keywords - {"query", "table", "after"} == {flag.replace("-", "_") for flag in flags} - NO_KEYWORD


@pytest.mark.parametrize(
    ("status", "arguments"),
    [
        (0, ["latency", MIXED]),
        (0, ["sql", MIXED, "-", "--format", "parquet"]),
        (0, ["events", MIXED, "-a", "complete", "-f", "%S "]),
        (0, ["--help"]),
        (1, ["info", os.fsdecode(b"/nonexistent/\xff")]),
        (2, ["latency", MIXED, "--by", "colour"]),
        (2, []),
    ],
)
def test_the_installed_command_is_the_command(status, arguments):
    expected = outcome(IOQUERY, *arguments)
    assert expected[0] == status
    assert outcome(INSTALLED, *arguments) == expected
    assert outcome(sys.executable, "-m", "ioquery", *arguments) == expected


def test_a_path_need_not_be_utf_8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.symlink_to(MIXED)
    assert outcome(INSTALLED, "info", path) == outcome(IOQUERY, "info", MIXED)
    assert ioquery.open(path).info().to_arrow() == ioquery.open(MIXED).info().to_arrow()


@pytest.mark.parametrize(("end", "status"), [("close", 0), ("interrupt", -signal.SIGINT)])
def test_the_command_ends_quietly_at_a_closed_pipe_or_ctrl_c(end, status, tmp_path):
    with subprocess.Popen(
        [INSTALLED, "sql", MIXED, "SELECT * FROM generate_series(1, 1000000000000)", "--format", "csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"value\n"
        assert list(tmp_path.iterdir())
        process.stdout.close() if end == "close" else process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read(), list(tmp_path.iterdir())) == (status, b"", [])


def test_it_needs_neither_pandas_nor_polars_and_the_command_not_even_pyarrow():
    script = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("pandas", "polars", "numpy"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
import ioquery.__main__
assert "pyarrow" not in sys.modules
recording = ioquery.open({str(MIXED)!r})
for result in recording.table("io"), recording.heatmap(), recording.diagnose():
    assert repr(result) and result._repr_html_()
"""
    assert outcome(sys.executable, "-W", "ignore", "-c", script) == (0, b"", b"")
