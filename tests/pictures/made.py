"""A made-up table with awkward names, and real fits of it."""

import csv

import numpy as np
import yaml

from bayescli.fitting.sampling import fit_model
from bayescli.spec.reader import read_spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.prepare import prepare

ROWS = 240
AWKWARD = ["a$b$", "<script>alert(1)</script>", "../x", r"\frac{1}{", "_hidden", "北京"]
LONG = [
    f"Respondents who somewhat agreed with the statement that was read out in wave number {n}"
    for n in range(3)
]


def write_table(folder):
    rng = np.random.default_rng(7)
    x, arm, site = rng.uniform(0, 10, ROWS), np.arange(ROWS) % 2, np.arange(ROWS) // 4
    noise, time = rng.normal(size=ROWS), rng.weibull(1.5, ROWS) * (5 + x)
    columns = {
        "x": x.round(2),
        "arm": np.array(["control", "treated"])[arm],
        "awkward": rng.choice(AWKWARD, ROWS),
        "long": rng.choice(LONG, ROWS),
        "site": [f"site {n}" for n in site],
        "region": [f"region {n % 12}" for n in site],
        "day": np.datetime64("2020-01-01") + (x * 70).astype(int),
        "y": (2 + 0.5 * x + 2 * arm + noise + rng.normal(size=60)[site] / 2).round(2),
        "gappy": np.where(np.arange(ROWS) % 10 == 0, "", (x + noise).round(2).astype(str)),
        "won": np.where(x / 3 + noise > 2, "TRUE", "FALSE"),
        "visits": rng.poisson(np.exp(0.15 * x)),
        "tries": 20 + 10 * arm,
        "rating": np.digitize(x / 3 + noise, [0.5, 1.5, 2.5]) + 1,
        "choice": np.array(["bus", "car", "train"])[np.digitize(x / 5 + noise, [0.5, 1.5])],
        "time": np.minimum(time, 12).round(2) + 0.01,
        "censored": (time > 12).astype(int),
        "spent": (np.exp(noise) * (rng.random(ROWS) < 0.7)).round(3),
    }
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def spec_in(folder, **keys):
    keys = {"dataset": "rows.csv", "formula": "y ~ x + arm", "sampling": {"chains": 2, "draws": 400}} | keys
    (folder / "spec.yaml").write_text(yaml.safe_dump(keys, sort_keys=False), encoding="utf-8")
    return read_spec(folder / "spec.yaml")


class Fits:
    """Each model is sampled once, whatever is asked of it."""

    def __init__(self, folder):
        self.folder, self._fits = folder, {}
        write_table(folder)

    def prepared(self, prior_only=False, **keys):
        return prepare(spec_in(self.folder, **keys), prior_only)

    def results(self, prior_only=False, **keys):
        prepared = self.prepared(prior_only, **keys)
        key = repr([prior_only, *map(keys.get, ("dataset", "formula", "family"))])
        if key not in self._fits:
            self._fits[key] = [fit_model(model, prepared.spec.sampling) for model in prepared.models]
        return analyse(prepared, self._fits[key])
