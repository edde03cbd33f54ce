"""Imputation through the whole fit, on data whose gaps depend on the outcome."""

import numpy as np

from projects import read_json, write_data, write_spec

TRUTH = {"Intercept": 1.0, "x": 1.0, "z": -0.5, "sigma": 1.0}
DATA_SETS = 10


def missing_at_random(seed, rows=500):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    x = 0.5 * z + rng.normal(size=rows)
    y = 1 + x - 0.5 * z + rng.normal(size=rows)
    x[rng.random(rows) < 1 / (1 + np.exp(-1.5 * (y - 1.5)))] = np.nan
    return {"x": x, "z": z, "y": y}


def fit(bayescli, missing):
    """For each parameter, the error of its mean, and whether its 95% interval covers the truth."""
    dataset = {"path": "data.csv", "missing": missing}
    write_spec("m.yaml", dataset=dataset, formula="y ~ x + z", sampling={"chains": 2, "draws": 500})
    bayescli("fit", "m.yaml", "--no-plots")
    found = read_json("outputs/m/results.json")["parameters"]
    return [
        (found[n]["mean"] - true, found[n]["lower"] < true < found[n]["upper"]) for n, true in TRUTH.items()
    ]


def test_imputation_recovers_what_dropping_rows_loses(bayescli):
    imputed, dropped = [], []
    for seed in range(DATA_SETS):
        write_data(columns=missing_at_random(seed))
        imputed.append(fit(bayescli, {"impute": 10}))
        dropped.append(fit(bayescli, "drop"))
    (bias, coverage), (dropped_bias, dropped_coverage) = (np.mean(x, axis=0).T for x in (imputed, dropped))
    assert coverage.mean() >= 0.8
    # The gaps distort the intercept and the slope of x.
    assert dropped_coverage[:2].mean() <= 0.3
    assert (np.abs(bias[:2]) < np.abs(dropped_bias[:2]) / 3).all()
