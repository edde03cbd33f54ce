"""How often the checks of a model fail a right one, and how often they catch a wrong one.

    python benchmarks/check_rates.py
    python benchmarks/check_rates.py --rows 100000 --sets 1 gaussian overdispersed
    python benchmarks/check_rates.py --sets 20 --mend wrong

Name designs, or "right" or "wrong" for all of those. Each data set is fitted by one short run of the sampler,
and counts whatever its diagnostics. The exit status is 1 if over 1 in 20 of the right models fail any check.
"""

import argparse
import json
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import yaml
from check_designs import RIGHT, SMALL_ONLY, WRONG, Study

from bayescli import use_one_thread
from bayescli.analysis.checks.checking import check_model
from bayescli.analysis.checks.records import Check
from bayescli.fitting.sampling import fit_model
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare

DESIGNS = RIGHT | SMALL_ONLY | WRONG
MOST_FALSE_ALARMS = 0.05
LARGE = 10_000


def failed_checks(columns: pd.DataFrame, spec: dict[str, Any]) -> list[Check]:
    dataset: dict[str, Any] = {"path": "data.parquet"}
    if "y" in columns and (largest := columns["y"].max()) in (9, 99, 999):
        dataset["recode"] = {"y": {int(largest): int(largest)}}  # a real count, and no code for a gap
    with tempfile.TemporaryDirectory() as folder:
        columns.to_parquet(Path(folder, "data.parquet"))
        (path := Path(folder, "study.yaml")).write_text(json.dumps({"dataset": dataset, **spec}))
        prepared = prepare(read_spec(path))
    with mock.patch("bayescli.fitting.sampling.next_attempt", return_value=None):
        fit = fit_model(*prepared.jobs[0], threads=1)
    checks, _ = check_model(prepared.spec, prepared.dataset, prepared.matrices, fit)
    return [check for check in checks if not check.passed]


def study(name: str, rows: int, seed: int, number: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The checks use at most 400 draws, and 10 on a large table, so more would change nothing."""
    design, rng = DESIGNS[name], np.random.default_rng([seed, zlib.crc32(name.encode()), rows, number])
    drawn = design.simulate(own := Study(rng, rows))
    columns = pd.DataFrame(own.predictors | (drawn if isinstance(drawn, dict) else {"y": drawn}))
    length = {"draws": 400} if rows < LARGE else {"draws": 20, "warmup": 20}
    sampling = {"seed": int(rng.integers(1, 10**6)), "chains": 1, **length}
    return columns, {"formula": design.formula, "family": design.family, "sampling": sampling}


def trial(name: str, rows: int, seed: int, number: int, mend: bool) -> Counter[str]:
    columns, spec = study(name, rows, seed, number)
    failed = failed_checks(columns, spec)
    caught = [check for check in failed if (check.name, check.about) == DESIGNS[name].fault]
    others = {check.name for check in failed if check not in caught}
    found = Counter(others) + Counter(caught=len(caught), other=bool(others))
    if mend and caught and caught[0].line:
        again = failed_checks(columns, spec | yaml.safe_load(caught[0].line))
        found["mended"] += DESIGNS[name].fault not in [(check.name, check.about) for check in again]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", default=["right", "wrong"])
    parser.add_argument("--rows", type=int, default=100, help="a multiple of 100")
    parser.add_argument("--sets", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mend", action="store_true", help="fit again with each line that is offered")
    arguments, alarms, fits = parser.parse_args(), 0, 0
    use_one_thread()
    lists = {"right": [*RIGHT, *(SMALL_ONLY if arguments.rows < LARGE else ())], "wrong": list(WRONG)}
    print(
        "| design | data sets | caught | mended | another check failed | seconds |\n|---|--:|--:|--:|---|--:|"
    )
    for name in (name for each in arguments.designs for name in lists.get(each, [each])):
        began, found = time.process_time(), Counter[str]()
        for number in range(arguments.sets):
            found += trial(name, arguments.rows, arguments.seed, number, arguments.mend)
        caught, mended, other = (found.pop(key, 0) for key in ("caught", "mended", "other"))
        is_wrong, which = name in WRONG, ", ".join(f"{key} {count}" for key, count in found.items())
        counts = caught if is_wrong else "", mended if is_wrong and arguments.mend else ""
        cells = name, arguments.sets, *counts, f"{other} ({which})" if other else 0
        print("|", " | ".join(map(str, cells)), f"| {time.process_time() - began:.1f} |", flush=True)
        alarms, fits = (alarms, fits) if is_wrong else (alarms + other, fits + arguments.sets)
    print(f"\n{alarms} of {fits} right models failed a check.")
    return int(alarms > MOST_FALSE_ALARMS * fits)


if __name__ == "__main__":
    sys.exit(main())
