"""Imputation through the whole fit, on data whose gaps depend on the outcome."""

import numpy as np
import pytest

from projects import read_json, write_data, write_spec

TRUTH = {"Intercept": 1.0, "x": 1.0, "z": -0.5, "sigma": 1.0}
DATA_SETS = 10


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    """Worth just the few imputations that these tests ask for."""
    monkeypatch.setattr("bayescli.imputation.chained._LEAST_EFFECTIVE", 4)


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


@pytest.mark.slow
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


def small_job(count=20, **keys):
    write_data(columns=missing_at_random(0, 120))
    dataset = {"path": "data.csv", "missing": {"impute": count}}
    return write_spec("m.yaml", dataset=dataset, formula="y ~ x + z", **keys)


@pytest.mark.slow
def test_the_stated_errors_are_the_spread_over_seeds_and_no_failure(bayescli):
    small_job(10, sampling={"chains": 2, "draws": 500}, questions={"both": "x + z"})
    cells = []
    for seed in range(1, 9):
        bayescli("fit", "m.yaml", "--no-plots", "--seed", seed)
        results = read_json("outputs/m/results.json")
        cells.append([*results["parameters"].values(), *results["questions"]["both"]])
    means, errors = (
        np.array([[cell[key] for cell in run] for run in cells]) for key in ("mean", "mcse_mean")
    )
    assert 0.6 < np.sqrt(np.mean(means.var(axis=0, ddof=1) / (errors**2).mean(axis=0))) < 1.6
    for cell in cells[0][:-1]:
        assert cell["ess_bulk"] == pytest.approx((cell["sd"] / cell["mcse_mean"]) ** 2, rel=0.15)
    assert results["diagnostics"]["min_ess_bulk"] < 100


def test_only_a_new_fit_imputes(bayescli, monkeypatch):
    bayescli("fit", small_job(3), "--no-plots")
    before = read_json("outputs/m/results.json")
    monkeypatch.delattr("bayescli.imputation.chained.impute")
    assert "3 imputations" in bayescli("explain", "m.yaml").stdout
    assert "Reused" in bayescli("fit", "m.yaml", "--no-plots").stdout
    bayescli("ask", "m.yaml", "mean(data$x)")
    bayescli("fit", small_job(3, title="New"), "--no-plots")
    after = read_json("outputs/m/results.json")
    assert after["parameters"] == before["parameters"]
    assert after["record"]["imputations"] == before["record"]["imputations"]


def test_verify_allows_for_other_imputations_only_of_the_same_model_and_data(bayescli, monkeypatch):
    bayescli("fit", small_job(), "--no-plots")
    bayescli("verify", "m.yaml", "--seed", 2)
    monkeypatch.setattr("bayescli.imputation.chained._BURN_IN", 21)
    bayescli("verify", small_job(title="New"))
    bayescli("verify", small_job(priors={"x": "normal(0, 0.3)"}), status=1)


def test_imputations_that_did_not_settle_fail_the_fit_and_its_reuse(bayescli, monkeypatch):
    monkeypatch.setattr("bayescli.imputation.chained._effective_sweeps", lambda traces: np.ones(len(traces)))
    monkeypatch.setattr("bayescli.imputation.chained._MOST_SPACING", 5)
    for title in "AB":
        ran = bayescli("fit", small_job(2, title=title), "--no-plots", status=3)
        assert "did not settle" in ran.stdout + ran.stderr


def test_rows_with_no_outcome_leave_an_ordinary_fit_but_count_in_an_average(bayescli):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    write_data(columns={"x": x, "y": np.where(x > 0.5, np.nan, x + 0.2 * rng.normal(size=300))})
    found = {}
    for missing in ("drop", "impute"):
        dataset, questions = {"path": "data.csv", "missing": missing}, {"all": "mean(expected(data))"}
        bayescli("fit", write_spec(dataset=dataset, formula="y ~ x", questions=questions), "--no-plots")
        found[missing] = read_json("outputs/line/results.json")
    assert found["impute"]["parameters"] == found["drop"]["parameters"]
    assert found["impute"]["questions"]["all"][0]["mean"] == pytest.approx(x.mean(), abs=0.05)
    assert found["drop"]["questions"]["all"][0]["mean"] < x.mean() - 0.3


def count_table(scale=1):
    """The gaps fall alike on every row, so the log odds ratio is that of the four full cells."""
    counts = np.array([140, 35, 35, 140, 75, 75]) * scale
    write_data(columns={"x": [0, 0, 1, 1, np.nan, np.nan], "y": [0, 1] * 3, "n": counts})


def test_a_table_of_counts_is_imputed_case_by_case(bayescli):
    count_table()
    dataset, sampling = {"path": "data.csv", "missing": "impute"}, {"chains": 2, "draws": 500}
    write_spec("m.yaml", dataset=dataset, formula="y | weights(n) ~ x", family="bernoulli", sampling=sampling)
    assert "500 rows used" in bayescli("fit", "m.yaml", "--no-plots").stdout
    slope = read_json("outputs/m/results.json")["parameters"]["x"]
    assert slope["mean"] == pytest.approx(np.log(16), abs=0.12)
    assert slope["sd"] == pytest.approx(np.sqrt(2 / 140 + 2 / 35), rel=0.2)


@pytest.mark.parametrize(
    ("scale", "weights", "why"), [(1000, "n", "500,000 cases"), (1, "2 * n", "a column")]
)
def test_counts_that_cannot_be_written_out_are_refused(bayescli, scale, weights, why):
    count_table(scale)
    dataset = {"path": "data.csv", "missing": "impute"}
    write_spec("m.yaml", dataset=dataset, formula=f"y | weights({weights}) ~ x", family="bernoulli")
    assert why in bayescli("fit", "m.yaml", status=2).stderr


def test_a_written_out_table_is_compared_only_with_another(bayescli):
    count_table()
    dataset, sampling = {"path": "data.csv", "missing": {"impute": 2}}, {"chains": 2, "draws": 500}
    for name, terms in {"a": "x", "b": "0 + x", "c": "1"}.items():
        formula = f"y | weights(n) ~ {terms}"
        write_spec(f"{name}.yaml", dataset=dataset, formula=formula, family="bernoulli", sampling=sampling)
    assert "350" in bayescli("compare", "a.yaml", "b.yaml").stdout
    assert "write out the counts" in bayescli("compare", "a.yaml", "c.yaml", status=2).stderr
