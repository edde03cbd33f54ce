"""How often the 95% intervals of a fit with default settings hold the truth.

    python benchmarks/interval_coverage.py --sets 200 --jobs 2
    python benchmarks/interval_coverage.py --sets 50 strong_effect few_failures

Every data set counts, also one whose fit failed its checks. The exit status is 1 if any share is under 90%.
"""

import argparse
import json
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from designs import DESIGNS

from bayescli import use_one_thread
from bayescli.workflow.fit import start_fit
from bayescli.workflow.pool import Pool
from bayescli.workflow.specs import load_spec

LEAST_COVERAGE = 0.9


def trial(name: str, seed: int, number: int) -> list[bool]:
    """Whether the fit failed its checks, and then whether each interval holds its truth."""
    design, rng = DESIGNS[name], np.random.default_rng([seed, zlib.crc32(name.encode()), number])
    spec = {
        "dataset": {"path": "data.csv", "missing": "impute" if design.imputed else "error"},
        "formula": design.formula,
        "family": design.family,
        "sampling": {"seed": int(rng.integers(1, 10**6))},
    }
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(design.simulate(rng)).to_csv(Path(folder, "data.csv"), index=False)
        (path := Path(folder, "study.yaml")).write_text(json.dumps(spec | design.more))
        results = start_fit(load_spec(path), Pool(), Path(folder), plots=False)().results
    found = results["parameters"]
    held = [found[key]["lower"] <= truth <= found[key]["upper"] for key, truth in design.truth.items()]
    return [bool(results["diagnostics"]["problems"]), *held]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    arguments, least = parser.parse_args(), 1.0
    use_one_thread()
    print("| design | data sets | failed checks | coverage, % | seconds |\n|---|--:|--:|---|--:|")
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as workers:
        for name in arguments.designs:
            began = time.perf_counter()
            trials = np.array(list(workers.map(partial(trial, name, arguments.seed), range(arguments.sets))))
            shares = dict(zip(DESIGNS[name].truth, trials[:, 1:].mean(axis=0), strict=True))
            shown = ", ".join(f"`{key}` {100 * share:.1f}" for key, share in shares.items())
            cells = name, len(trials), trials[:, 0].sum(), shown, f"{time.perf_counter() - began:.0f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            least = min(least, *shares.values())
    return int(least < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
