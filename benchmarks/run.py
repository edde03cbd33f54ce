"""Times every family, term, file format, question, plot and command, on a small and a large table.

    python benchmarks/run.py [--rows 1000 10000] [--seed 1] [--limit 120] [WORD...]

With words, only the cases whose names hold one of them run. Another seed gives inputs that nothing was
tuned to. A run is stopped once it has used the limit, in seconds of CPU time. The last table is sorted by the
CPU time of a case's slower run, worst first, and gives the ratio of the two. Needs Linux or macOS.
"""

import argparse
import json
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cases import CASES, Case
from inputs import write_study

PROGRAM = str(Path(sys.executable).with_name("bayescli"))
_PREAMBLE = "import bayescli, pandas; data = pandas.read_csv('study.csv'); "


@dataclass(frozen=True)
class Lap:
    seconds: float
    cpu: float
    megabytes: float
    remarks: str

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.cpu:6.2f} CPU {self.megabytes:5.0f} MB"


def timed(command: list[str], folder: Path, limit: int) -> tuple[float, float, float, int]:
    """Its seconds, CPU seconds, peak megabytes and exit status."""
    measured = [sys.executable, "-S", Path(__file__).with_name("measure.py").resolve(), *command]
    # With equal limits the signal is one that leaves no core file.
    limited, before = partial(resource.setrlimit, resource.RLIMIT_CPU, (limit, limit)), _cpu_of_children()
    seconds, megabytes, status = json.loads(subprocess.check_output(measured, cwd=folder, preexec_fn=limited))
    return seconds, _cpu_of_children() - before, megabytes, status


def _cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def stages(outputs: Path, whole: float) -> str:
    """The share of each stage of a fit, and its least bulk ESS."""
    seconds = json.loads((outputs / "run.json").read_text())["seconds"]
    parameters = json.loads((outputs / "results.json").read_text())["parameters"].values()
    shares = {"start": whole - seconds["total"], "prepare": seconds["prepare"], "fit": seconds["fit"]}
    shares["answer and write"] = whole - sum(shares.values())
    least = min(each["ess_bulk"] for each in parameters if each["ess_bulk"])
    return ", ".join(f"{stage} {part / whole:.0%}" for stage, part in shares.items()) + f"; ESS {least:.0f}"


def lap(case: Case, folder: Path, limit: int) -> Lap:
    shutil.rmtree(folder / "outputs", ignore_errors=True)
    spec = {"dataset": f"study.{case.ending}", "formula": "y ~ x + z + arm"} | case.spec
    if "outcomes" in spec:
        del spec["formula"]
    (folder / "job.yaml").write_text(json.dumps(spec))
    (folder / "other.yaml").write_text(json.dumps(spec | {"formula": "y ~ x"}))
    if case.before:
        timed([PROGRAM, *case.before.split()], folder, limit)
    command = (
        [sys.executable, "-c", _PREAMBLE + case.python] if case.python else [PROGRAM, *case.command.split()]
    )
    seconds, cpu, megabytes, status = timed(command, folder, limit)
    stopped = -status in (signal.SIGKILL, signal.SIGXCPU)
    remarks = ["exit by force" if stopped else f"exit {status}"] * bool(status)
    if not case.before and (folder / "outputs/job/run.json").exists():
        remarks.append(stages(folder / "outputs/job", seconds))
    return Lap(seconds, cpu, megabytes, "; ".join(remarks))


def row(name: str, small: Lap, large: Lap) -> str:
    trouble = f"small: {small.remarks.split(';')[0]}; " * small.remarks.startswith("exit")
    return f"{name:36} {small} {large} {large.cpu / small.cpu:5.1f}x  {trouble}{large.remarks}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rows", nargs=2, type=int, default=[1000, 10_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=int, default=120)
    arguments = parser.parse_args()
    chosen = {name: case for name, case in CASES.items() if any(word in name for word in arguments.words)}
    laps = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, size) for size in ("small", "large")]
        for folder, rows in zip(folders, arguments.rows, strict=True):
            folder.mkdir()
            write_study(folder, rows, arguments.seed, {"csv", *(case.ending for case in chosen.values())})
        for name, case in chosen.items():
            laps[name] = [lap(case, folder, arguments.limit) for folder in folders]
            print(row(name, *laps[name]), file=sys.stderr, flush=True)
    print(f"\n{'':36} {arguments.rows[0]:23,} rows {arguments.rows[1]:23,} rows")
    for name in sorted(laps, key=lambda name: -max(each.cpu for each in laps[name])):
        print(row(name, *laps[name]))


if __name__ == "__main__":
    main()
