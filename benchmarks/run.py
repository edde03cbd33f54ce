"""Times every family, term, file format, question, plot and command, on a small and a large table.

    python benchmarks/run.py [--rows 1000 10000] [--seed 1] [WORD...]

With words, only the cases whose names hold one of them run. Another seed gives inputs that nothing was
tuned to. The last table is sorted by the time on the large input, worst first. Needs Linux or macOS.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cases import CASES, Case
from inputs import write_study

PROGRAM = str(Path(sys.executable).with_name("bayescli"))


@dataclass(frozen=True)
class Lap:
    seconds: float
    megabytes: float
    remarks: str

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


def timed(command: list[str], folder: Path) -> tuple[float, float, int]:
    measured = [sys.executable, "-S", Path(__file__).with_name("measure.py").resolve(), *command]
    seconds, megabytes, status = json.loads(subprocess.check_output(measured, cwd=folder))
    return seconds, megabytes, status


def stages(outputs: Path, whole: float) -> str:
    """The share of each stage of a fit, and its least bulk ESS."""
    seconds = json.loads((outputs / "run.json").read_text())["seconds"]
    parameters = json.loads((outputs / "results.json").read_text())["parameters"].values()
    shares = {"start": whole - seconds["total"], "prepare": seconds["prepare"], "fit": seconds["fit"]}
    shares["answer and write"] = whole - sum(shares.values())
    least = min(each["ess_bulk"] for each in parameters if each["ess_bulk"])
    return ", ".join(f"{stage} {part / whole:.0%}" for stage, part in shares.items()) + f"; ESS {least:.0f}"


def lap(case: Case, folder: Path) -> Lap:
    shutil.rmtree(folder / "outputs", ignore_errors=True)
    spec = {"dataset": f"study.{case.ending}", "formula": "y ~ x + z + arm"} | case.spec
    (folder / "job.yaml").write_text(json.dumps(spec))
    (folder / "other.yaml").write_text(json.dumps(spec | {"formula": "y ~ x"}))
    if case.before:
        timed([PROGRAM, *case.before.split()], folder)
    seconds, megabytes, status = timed([PROGRAM, *case.command.split()], folder)
    remarks = [f"exit {status}"] * bool(status)
    if not case.before and (folder / "outputs/job/run.json").exists():
        remarks.append(stages(folder / "outputs/job", seconds))
    return Lap(seconds, megabytes, "; ".join(remarks))


def row(name: str, small: Lap, large: Lap) -> str:
    trouble = f"small: {small.remarks.split(';')[0]}; " * small.remarks.startswith("exit")
    return f"{name:36} {small} {large} {large.seconds / small.seconds:5.1f}x  {trouble}{large.remarks}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rows", nargs=2, type=int, default=[1000, 10_000])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chosen = {name: case for name, case in CASES.items() if any(word in name for word in arguments.words)}
    laps = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, size) for size in ("small", "large")]
        for folder, rows in zip(folders, arguments.rows, strict=True):
            folder.mkdir()
            write_study(folder, rows, arguments.seed, {case.ending for case in chosen.values()})
        for name, case in chosen.items():
            laps[name] = [lap(case, folder) for folder in folders]
            print(row(name, *laps[name]), file=sys.stderr, flush=True)
    print(f"\n{'':36} {arguments.rows[0]:12,} rows {arguments.rows[1]:12,} rows")
    for name in sorted(laps, key=lambda name: -laps[name][1].seconds):
        print(row(name, *laps[name]))


if __name__ == "__main__":
    main()
