"""Stages draws in a guest, and leaves a folder for each, with its recording and truth.json."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from draw import Draw, wander
from felt import Felt, felt_in
from held_off import Samples, watch, worst_second

HERE = Path(__file__).resolve().parent
SCRIPTS = [
    *HERE.glob("*.sh"),
    HERE / "ledger.py",
    *(HERE.parent / "scenarios" / name for name in ("lib.sh", "stage.sh", "db_bench.sh")),
]
MOST_S_FOR_A_DRAW = 90
# The least that is an incident is half a second. A guest that lost this much in any one may show one.
MOST_HELD_OFF_S = 0.25


@dataclass
class Truth:
    draw: Draw
    # When the plant began and ended, by the guest's clock.
    since: float
    until: float
    felt: Felt
    # The most that the guest was kept off the host's CPU in any second of the recording.
    held_off_s: float

    @staticmethod
    def read(folder: Path) -> "Truth":
        fields = json.loads((folder / "truth.json").read_text())
        return Truth(**fields | {"draw": Draw(**fields["draw"]), "felt": Felt(**fields["felt"])})

    def reason_apart(self, counts_held_off: bool = False) -> str | None:
        """Why the run does not count. It never depends on the diagnosis."""
        if self.held_off_s > MOST_HELD_OFF_S and not counts_held_off:
            return "held off"
        if self.draw.causes and not self.felt.is_incident():
            return "not felt"
        return None


def record(draws: list[Draw], runs: Path, iorec: Path) -> None:
    """They are all for one kernel. Each gets a line on how it went. One that fails has no truth."""
    while draws:
        with tempfile.TemporaryDirectory(prefix=".guest-", dir=runs) as name:
            batch = Path(name).resolve()
            shutil.copy(iorec, batch / "iorec")
            folders = {batch / f"seed-{draw.seed}": draw for draw in draws}
            for folder, draw in folders.items():
                fill(folder, draw)
            held_off = run_guest(draws[0].kernel, batch, list(folders))
            begun = [folder for folder in folders if (folder / "log").exists()]
            if not begun:
                sys.exit(f"accuracy: the guest did not start:\n{(batch / 'log').read_text()}")
            for folder in begun:
                draw = folders.pop(folder)
                print(f"{draw.seed} {draw}: {conclude(folder, draw, held_off[folder])}", flush=True)
                shutil.rmtree(runs / folder.name, ignore_errors=True)
                folder.rename(runs / folder.name)
            draws = list(folders.values())


def fill(folder: Path, draw: Draw) -> None:
    folder.mkdir()
    for script in SCRIPTS:
        shutil.copy(script, folder)
    # By this path the guest reads it through its cache.
    (folder / "iorec").symlink_to(folder.parent / "iorec")
    variables = {name: value for name, value in asdict(draw).items() if not isinstance(value, list)}
    (folder / "drawn.sh").write_text("".join(f"{k}={json.dumps(v)}\n" for k, v in variables.items()))
    (folder / "wander.txt").write_text("".join(f"{seconds} {percent}\n" for seconds, percent in wander(draw)))


def run_guest(kernel: str, batch: Path, folders: list[Path]) -> dict[Path, Samples]:
    shutil.copy(HERE / "batch.sh", batch)
    command = ["setpriv", "--pdeathsig", "KILL", str(HERE.parent / "guest"), kernel, str(batch), "batch.sh"]
    environment = os.environ | {"GUEST_TIMEOUT": str(MOST_S_FOR_A_DRAW * len(folders))}
    with (batch / "log").open("w") as log:
        guest = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        return watch(guest, folders)


def conclude(folder: Path, draw: Draw, held_off: Samples) -> str:
    for copy in (*SCRIPTS, Path("iorec")):
        (folder / copy.name).unlink()
    lines = (folder / "facts").read_text().splitlines() if (folder / "facts").exists() else []
    times = {name: float(value) for name, value in (line.split("=") for line in lines)}
    if "ended" not in times:
        return f"FAILED: {(folder / 'log').read_text().strip() or 'it did not end'}"
    try:
        felt = felt_in(folder, times["quiet_since"], times["since"], times["until"])
    except ValueError as error:
        return f"FAILED: {error}"
    truth = Truth(draw, times["since"], times["until"], felt, worst_second(held_off))
    (folder / "truth.json").write_text(json.dumps(asdict(truth), indent=1))
    apart = f": {reason.upper()}" if (reason := truth.reason_apart()) else ""
    return f"{felt}; held off {truth.held_off_s:.2f} s; took {times['ended'] - times['began']:.0f} s{apart}"
