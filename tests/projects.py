"""Small projects for tests of the command line. Paths are relative to the working folder."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml

PROGRAM = [sys.executable, "-m", "bayescli"]


def line_data(rows=60):
    rng = np.random.default_rng(11)
    x = rng.normal(5, 2, rows).round(3)
    arm = np.array(["a", "b"])[np.arange(rows) % 2]
    return {"x": x, "arm": arm, "y": (1 + 2 * x + 3 * (arm == "b") + rng.normal(size=rows)).round(3)}


def write_data(path="data.csv", columns=None):
    columns = line_data() if columns is None else columns
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(
            [("" if cell != cell else cell) for cell in row] for row in zip(*columns.values(), strict=True)
        )


def write_spec(path="line.yaml", **keys):
    """With `line_data` beside it, unless there is a data.csv already."""
    if not Path(path).with_name("data.csv").exists():
        write_data(Path(path).with_name("data.csv"))
    spec = {"dataset": "data.csv", "formula": "y ~ x + arm", **keys}
    Path(path).write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    return path


def read_json(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(Path(path).read_bytes(), parse_constant=refuse)


def is_rounded(exact, figure, cell):
    """Whether a figure of this cell of results.json is the exact one, to well within its error."""
    return abs(float(exact) - figure) <= cell["mcse_mean"] / 4


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """Every output that must be the same from run to run."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".bayescli" not in path.parts)
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in files if path.name != "run.json"
    }


def run_program(*arguments, **options):
    return subprocess.run([*PROGRAM, *arguments], capture_output=True, text=True, timeout=300, **options)
