"""The weights of a gap's possible values under fixed parameters, against the joint density written out."""

import numpy as np
import pytest
from scipy import linalg, signal, stats

from imputation.studies import chain_of, outcomes

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 60
_rng = np.random.default_rng(0)
x, y, z, w = _rng.normal(size=(4, ROWS))
cells = _rng.permutation(72)[:ROWS]
DATA = {"x": x, "y": y, "z": z, "w": w, "day": cells, "visit": cells % 3, "patient": cells // 3}
# With neighbours in time among them.
GAPS = np.isin(cells, np.sort(cells)[[0, 1, 2, 10, 11, 20, 30, 32, 45, 59]])


def without(name, gaps=GAPS, data=DATA):
    return data | {name: np.where(gaps, np.nan, data[name])}


def assert_exact(columns, name, log_density, **model):
    """`log_density` takes all the fitted rows and the parameters. A whole batch is changed at once."""
    chain, fitted = chain_of(columns, **model)
    blocks, filling = chain.evidence.blocks, chain.filling
    named = {
        n: v for key, own in fitted.layout.items() for n, v in zip(own.names, blocks[key][:, 0], strict=True)
    }
    kept, rng = filling.gaps.fitted, np.random.default_rng(1)

    def height(rows, values):
        data = {key: value.numbers.copy() for key, value in filling.table.columns.items()}
        data[name][rows] = values
        return log_density({key: values[kept] for key, values in data.items()}, named)

    for gap in chain.batches[name]:
        present = filling.values[name][gap.first]
        options = np.vstack([present, present + rng.normal(size=(2, len(present)))])
        weights = chain.weigh(gap, options, own=True)
        gains, base = weights - weights[0], height(gap.rows, present[gap.unit])
        for unit in range(len(present)):
            wanted = height(gap.rows[gap.unit == unit], options[1, unit]) - base
            assert gains[1, unit] == pytest.approx(wanted, abs=1e-6)
        assert gains[2].sum() == pytest.approx(height(gap.rows, options[2, gap.unit]) - base, abs=1e-6)
    return chain


def autocovariances(coefficients, times):
    """For innovations of variance 1, from the weights of the moving average."""
    weights = signal.lfilter([1], [1, *np.negative(coefficients)], np.eye(1, 3000)[0])
    lags = np.array([np.dot(weights[k:], weights[: len(weights) - k]) for k in range(72)])
    return lags[np.abs(times - times[:, None]).astype(int)]


def normal(residuals, covariance):
    return -residuals @ linalg.solve(covariance, residuals) / 2


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_under_ar_a_row_is_weighed_given_its_neighbours_and_a_row_with_no_outcome_is_a_gap(family):
    def log_density(d, p):
        covariance = p["sigma"] ** 2 * autocovariances([p["ar[1]"], p["ar[2]"]], d["day"])
        residuals = d["y"] - p["Intercept"] - p["x"] * d["x"]
        if family == "student":
            return stats.multivariate_t(shape=covariance, df=p["nu"]).logpdf(residuals)
        return normal(residuals, covariance)

    columns = without("y", np.isin(cells, np.sort(cells)[[11, 21, 40]]), without("x"))
    chain = assert_exact(columns, "x", log_density, formula="y ~ x + ar(day, p = 2)", family=family)
    assert family == "student" or len(chain.batches["x"]) < 7


@pytest.mark.parametrize("belongs_to", ["row", "patient"])
def test_under_unstr_a_value_is_weighed_by_its_whole_series(belongs_to):
    def log_density(d, p):
        correlations = np.eye(3)
        correlations[np.triu_indices(3, 1)] = [v for name, v in p.items() if name.startswith("cortime")]
        visit, sds = d["visit"].astype(int), np.exp(p["sigma~Intercept"] + p["sigma~x"] * d["x"])
        within = np.triu(correlations, 1).T + correlations
        covariance = within[visit][:, visit] * (d["patient"] == d["patient"][:, None]) * np.outer(sds, sds)
        return stats.multivariate_normal(p["Intercept"] + p["x"] * d["x"], covariance).logpdf(d["y"])

    columns = without("x")
    if belongs_to == "patient":
        columns = without("x", DATA["patient"] < 5, DATA | {"x": x[DATA["patient"]]})
    chain = assert_exact(columns, "x", log_density, formula=["y ~ x + unstr(visit, patient)", "sigma ~ x"])
    assert sum(len(gap.first) for gap in chain.batches["x"]) == (10 if belongs_to == "row" else 5)


@pytest.mark.parametrize("name", ["x", "y"])
def test_under_rescor_a_row_is_weighed_by_both_outcomes(name):
    def log_density(d, p):
        scaled = [(d[n] - p[f"{n}~Intercept"] - p[f"{n}~x"] * d["x"]) / p[f"{n}~sigma"] for n in "yz"]
        r = p["rescor(y,z)"]
        return stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(np.transpose(scaled)).sum()

    assert_exact(without(name, data=DATA | {"z": y + z}), name, log_density, formula="mvbind(y, z) ~ x")


def test_a_mediator_in_a_series_is_weighed_by_its_neighbours_and_by_what_it_predicts():
    def log_density(d, p):
        own = d["z"] - p["z~Intercept"] - p["z~x"] * d["x"]
        covariance = p["z~sigma"] ** 2 * autocovariances([p["z~ar[1]"]], d["day"])
        mean = p["y~Intercept"] + sum(p[f"y~{n}"] * d[n] for n in ("z", "x", "day"))
        return normal(own, covariance) + stats.norm.logpdf(d["y"], mean, p["y~sigma"]).sum()

    assert_exact(without("z"), "z", log_density, **outcomes("y ~ z + x + day", "z ~ x + ar(day)"))


def test_a_row_is_weighed_with_its_own_true_value_of_a_measurement():
    def log_density(d, p):
        true = np.array([p[f"me(z)[{row}]"] for row in range(1, ROWS + 1)])
        slopes = [value for name, value in p.items() if "me(z," in name]
        mean = p["Intercept"] + p["x"] * d["x"] + (slopes[0] + slopes[1] * d["x"]) * true
        return stats.norm.logpdf(d["y"], mean, p["sigma"]).sum()

    assert_exact(without("x") | {"se": np.full(ROWS, 0.5)}, "x", log_density, formula="y ~ x * me(z, se)")


@pytest.mark.parametrize("gaps", [np.arange(ROWS) % 3 == 0, GAPS])
def test_a_gap_that_mi_fills_weighs_through_both_formulas(gaps):
    def log_density(d, p):
        true = np.array([p.get(f"mi(z)[{row}]", value) for row, value in enumerate(d["z"], 1)])
        first = stats.norm.logpdf(
            d["y"], p["y~Intercept"] + p["y~mi(z)"] * true + p["y~x"] * d["x"], p["y~sigma"]
        )
        second = stats.norm.logpdf(true, p["z~Intercept"] + p["z~x"] * d["x"], p["z~sigma"])
        return first[~np.isnan(d["y"])].sum() + second.sum()

    columns = without("z", gaps, without("y", gaps & (w > 0) | GAPS, without("x")))
    assert_exact(columns, "x", log_density, **outcomes("y | mi() ~ x + mi(z)", "z | mi() ~ x"))
