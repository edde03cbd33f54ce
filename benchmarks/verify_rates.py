"""How often `verify` raises a false alarm, and how often it catches a real change.

    python benchmarks/verify_rates.py --seeds 100 --changes 20 --cmdstan 10

Each model is fitted with many seeds, and every fit is held against the records of the five before it. The
change is an offset that moves the coefficient of x by half its posterior sd, and leaves all else as it was.
"""

import argparse
import sys
import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import yaml

from bayescli.analysis.verification.verdict import verdict_on
from bayescli.outputs.document import results_document
from bayescli.outputs.json_text import json_bytes
from bayescli.workflow.analyse import analyse
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import prepare
from bayescli.workflow.specs import load_spec
from bayescli.workflow.stored.cache import record_of

RECORDS = 5
SHARED = {
    "dataset": "data.csv",
    "priors": {"Intercept": "normal(0, 10)", "slopes": "normal(0, 10)"},
    "newdata": {"one": {"x": 1, "z": 0, "g": 1}, "line": {"grid": {"x": [-2, -1, 0, 1, 2], "z": 0, "g": 1}}},
}
MODELS = {
    "gaussian": {
        "formula": "y ~ x + z",
        "questions": {
            "curve": "expected(line)",
            "no_mean": "sigma / z",
            "skewed": "exp(3 * predicted(one))",
            "rare": "predicted(one) > 5.3",
            "far_tails": {"ask": "predicted(one)", "quantiles": [0.001, 0.999]},
        },
    },
    "bernoulli": {
        "formula": "flag ~ x + z",
        "family": "bernoulli",
        "questions": {"chance": "expected(line)", "successes": "sum(predicted(data))", "rare": "z > 0.9"},
    },
    "poisson, HDI": {
        "formula": "count ~ x + z",
        "family": "poisson",
        "report": {"kind": "hdi", "interval": 0.89},
        "questions": {"counts": "predicted(line)", "largest": "max(predicted(data))"},
    },
    "multilevel": {
        "formula": "grouped ~ x + z + (1 | g)",
        "questions": {"share": "`sd(Intercept|g)`^2 / sigma^2", "case": "predicted(one)"},
    },
    "imputed": {
        "dataset": {"path": "data.csv", "missing": {"impute": 10}},
        "formula": "y ~ x + gappy",
        "newdata": {},
        "sampling": {"draws": 500},
    },
}
# `verify` keeps the recorded imputations. This model stands for a machine on which they come out otherwise.
AFRESH = "imputed afresh"
MODELS[AFRESH] = dict(MODELS["imputed"])


def write_data(path, rows=80):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, rows))
    g = np.arange(rows) % 16
    columns = {
        "x": x,
        "z": z,
        "g": g,
        "y": 1 + x + noise,
        "flag": x + rng.logistic(size=rows) > 0,
        "count": rng.poisson(np.exp(0.5 + 0.5 * x)),
        "grouped": x + rng.normal(0, 0.7, 16)[g] + noise,
        "gappy": np.where(rng.random(rows) < 0.2, np.nan, z + noise / 2),
    }
    lines = [
        ",".join(columns),
        *(",".join(f"{n:.4f}" for n in row) for row in np.column_stack([*columns.values()])),
    ]
    path.write_text("\n".join(lines).replace("nan", ""))


def fitted(folder, afresh, keys, seed, engine="embedded"):
    """Gives the new fit's results.json and its results, as `verify` has them."""
    (folder / "spec.yaml").write_text(yaml.safe_dump(SHARED | keys, sort_keys=False))
    prepared = prepare(load_spec(folder / "spec.yaml", seed, engine), imputation_seed=seed if afresh else 1)
    results = analyse(prepared, prepared.start_fits(Pool())())
    return orjson.loads(json_bytes(results_document(results, record_of(prepared)))), results


def tally(verdicts):
    return f"{sum(not verdict.agrees for verdict in verdicts)} of {len(verdicts)}" if verdicts else "-"


def measure(folder, model, options):
    keys, fit_with = MODELS[model], partial(fitted, folder, model == AFRESH)
    records, other_seeds = deque(maxlen=RECORDS), []
    for seed in range(1, options.seeds + 1):
        fit = fit_with(keys, seed)
        other_seeds += [verdict_on(record, *fit) for record in records]
        records.append(fit[0])
    with_cmdstan = (fit_with(keys, 1000 + n, "cmdstan") for n in range(options.cmdstan))
    other_engine = [verdict_on(record, *fit) for fit in with_cmdstan for record in records]
    changed = keys | {"formula": f"{keys['formula']} + offset({records[0]['parameters']['x']['sd'] / 2} * x)"}
    with_change = (fit_with(changed, 2000 + n) for n in range(0 if model == AFRESH else options.changes))
    caught = [verdict_on(record, *fit) for fit in with_change for record in records]
    for alarm in (verdict for verdict in other_seeds + other_engine if not verdict.agrees):
        print(alarm, file=sys.stderr)
    nearest = max(verdict.worst / verdict.allowed for verdict in other_seeds + other_engine)
    return other_seeds[0].figures, tally(other_seeds), tally(other_engine), f"{nearest:.0%}", tally(caught)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=100, help="fits of each model as it is")
    parser.add_argument("--changes", type=int, default=20, help="fits of each model with the change")
    parser.add_argument("--cmdstan", type=int, default=0, help="fits of each model with CmdStan")
    options = parser.parse_args()
    print("| model | figures | alarms, other seeds | alarms, CmdStan | widest gap | changes caught |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        write_data(Path(name, "data.csv"))
        for model in options.models:
            cells = [model, *measure(Path(name), model, options)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
