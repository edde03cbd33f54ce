"""Imputations held against the values that the data were simulated from, or the data before their gaps."""

import numpy as np
import pytest
from scipy.special import expit

from bayescli.imputation import chained
from imputation.studies import copies, hidden, imputed, least_squares, pooled, rising_with

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

KINDS = {
    "number": (lambda rng, z: 0.5 * z + rng.normal(size=len(z)), "x", lambda x: [x], [1]),
    "logical": (lambda rng, z: 1.0 * (rng.logistic(z) > 0), "x", lambda x: [x], [1.5]),
    "label": (
        lambda rng, z: rng.integers(3, size=len(z)),
        "factor(x)",
        lambda x: [x == 1, x == 2],
        [1, -1.5],
    ),
}


def simulated(kind, rows, rng):
    """The columns, the formula, what gives the least-squares predictors, and the truth."""
    draw, term, encode, slopes = KINDS[kind]
    z = rng.normal(size=rows)
    x = draw(rng, z)
    y = 1 + 0.5 * z + np.dot(slopes, encode(x)) + rng.normal(size=rows)
    columns = {"x": hidden(x, rising_with(y, 2.5), rng), "z": z, "y": y}
    return columns, f"y ~ z + {term}", lambda d: (d["y"], d["z"], *encode(d["x"])), [1, 0.5, *slopes, 1]


def complete_rows(columns):
    return {name: values[~np.isnan(columns["x"])] for name, values in columns.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_there_is_no_bias_when_gaps_depend_strongly_on_the_outcome(kind):
    rng, errors, of_dropping = np.random.default_rng(1), [], []
    for _ in range(4):
        columns, formula, read, truth = simulated(kind, 2500, rng)
        errors.append(pooled([least_squares(*read(copy)) for copy in copies(columns, formula)])[0] - truth)
        of_dropping.append(least_squares(*read(complete_rows(columns)))[0] - truth)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.07
    assert np.abs(np.mean(of_dropping, axis=0)).max() > 0.3


def test_intervals_cover_and_are_no_wider_than_they_need_be():
    rng, shares = np.random.default_rng(2), []
    for kind in list(KINDS) * 9:
        columns, formula, read, truth = simulated(kind, 300, rng)
        filled = copies(columns, formula, short=False)
        estimate, width = pooled([least_squares(*read(copy)) for copy in filled])
        shares.extend((estimate - truth) / width)
    assert np.mean(np.abs(shares) < 1) >= 0.875
    assert np.std(shares) == pytest.approx(0.5, rel=0.25)


def normal(rng, rows):
    return rng.normal(size=rows)


FORMS = {
    "log(y) ~ log(x)": (lambda rng, n: rng.lognormal(size=n), lambda x, z: [np.log(x)], np.exp, np.log),
    "y ~ x * z": (normal, lambda x, z: [x, z, x * z], np.asarray, np.asarray),
    "y ~ x + square": (normal, lambda x, z: [x, x**2], np.asarray, np.asarray),
    "y ~ logit(x)": (
        lambda rng, n: rng.beta(2, 5, n),
        lambda x, z: [np.log(x / (1 - x))],
        np.asarray,
        np.asarray,
    ),
}


@pytest.mark.parametrize("formula", FORMS)
def test_transforms_interactions_and_derived_columns_are_honoured(formula):
    draw, terms, raw, modelled = FORMS[formula]
    rng = np.random.default_rng(3)
    x, z = draw(rng, 1000), rng.normal(size=1000)
    y = np.sum(terms(x, z), axis=0) + 0.5 * rng.normal(size=1000)
    columns = {"x": hidden(x, 0.8 * rising_with(y, 1), rng), "z": z, "y": raw(y)}
    filled = copies(columns, formula, derive={"square": "x^2"})
    estimate, _ = pooled([least_squares(modelled(d["y"]), *terms(d["x"], z)) for d in filled])
    assert estimate == pytest.approx(least_squares(y, *terms(x, z))[0], abs=0.05)


SHAPES = {
    "skewed": lambda rng, n: rng.gamma(2, size=n),
    "two peaks": lambda rng, n: 3 * rng.integers(2, size=n) + 0.4 * rng.normal(size=n),
    "a heap of zeros": lambda rng, n: rng.integers(2, size=n) * rng.gamma(3, size=n),
    "count": lambda rng, n: rng.poisson(2, n),
    "rating": lambda rng, n: 1 + rng.binomial(4, 0.6, n),
    "share": lambda rng, n: rng.beta(0.7, 0.7, n),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_imputed_values_are_distributed_as_the_hidden_ones(shape):
    rng = np.random.default_rng(4)
    x = SHAPES[shape](rng, 1500)
    y = x / x.std() + rng.normal(size=1500)
    gaps = rng.random(1500) < rising_with(y, 1)
    drawn = np.ravel([d["x"][gaps] for d in copies({"x": np.where(gaps, np.nan, x), "y": y}, "y ~ x")])
    at = np.linspace(x.min(), x.max(), 60)[:, None]
    assert (drawn <= at).mean(axis=1) == pytest.approx((x[gaps] <= at).mean(axis=1), abs=0.07)
    assert drawn.min() >= min(x.min(), 0) or shape == "two peaks"
    assert (drawn % 1 == 0).all() == (x % 1 == 0).all()
    assert drawn.max() <= {"rating": 5, "share": 1}.get(shape, np.inf)


@pytest.mark.parametrize("draw", [normal, lambda rng, rows: rng.poisson(3, rows)])
def test_a_telling_outcome_finds_values_beyond_all_that_were_seen(draw):
    rng = np.random.default_rng(5)
    x = draw(rng, 300)
    y = x + 0.02 * rng.normal(size=300)
    gaps = y > np.quantile(y, 0.8)
    drawn = np.array([d["x"] for d in copies({"x": np.where(gaps, np.nan, x), "y": y}, "y ~ x")])
    assert np.abs(drawn - x).max() < 0.12 and x.max() > x[~gaps].max() + 1


def test_imputations_are_nearly_independent_with_most_values_missing():
    rng = np.random.default_rng(6)
    x = rng.normal(size=200)
    y = x + 0.3 * rng.normal(size=200)
    filled = copies({"x": hidden(x, 0.7, rng), "y": y}, "y ~ x", count=100)
    for trace in np.transpose([least_squares(y, d["x"])[0] for d in filled]):
        assert np.corrcoef(trace[1:], trace[:-1])[0, 1] < 0.35


def test_a_chain_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(chained, "_MOST_SPACING", 5)
    rng = np.random.default_rng(7)
    x = rng.normal(size=1000)
    prepared = imputed({"x": hidden(x, 0.98, rng), "y": x + 0.1 * rng.normal(size=1000)}, "y ~ x")
    assert len(prepared.models) == 10 and "did not settle" in prepared.completion.problems[0].finding


def test_columns_that_are_all_incomplete_keep_their_correlations():
    rng = np.random.default_rng(8)
    truth = np.array([[1, 0.7, -0.4], [0.7, 1, -0.2], [-0.4, -0.2, 1]])
    whole = rng.multivariate_normal(np.zeros(3), truth, 3000).T
    columns = {name: hidden(x, 0.35, rng) for name, x in zip("abc", whole, strict=True)}
    filled = copies(columns | {"y": whole[0] + rng.normal(size=3000)}, "y ~ a + b + c", count=5)
    assert np.mean([np.cov([d[n] for n in "abc"]) for d in filled], axis=0) == pytest.approx(truth, abs=0.07)


def test_an_auxiliary_column_mends_gaps_in_the_outcome_that_depend_on_it():
    rng = np.random.default_rng(9)
    x = rng.normal(size=1500)
    y = 1 + x + rng.normal(size=1500)
    proxy = y + 0.5 * rng.normal(size=1500)
    seen = hidden(y, rising_with(proxy, 2), rng)
    filled = copies({"x": x, "y": seen, "proxy": proxy}, "y ~ x", using=["proxy"])
    truth, kept = least_squares(y, x)[0], ~np.isnan(seen)
    assert pooled([least_squares(d["y"], x) for d in filled])[0] == pytest.approx(truth, abs=0.06)
    assert least_squares(y[kept], x[kept])[0][0] < truth[0] - 0.3


def test_an_auxiliary_column_that_drives_the_outcome_does_not_override_the_model():
    rng = np.random.default_rng(10)
    x, cause = rng.normal(size=(2, 1500))
    proxy = x + cause
    y = x + 2 * cause + 0.3 * rng.normal(size=1500)
    columns = {"x": hidden(x, rising_with(proxy), rng), "y": y, "proxy": hidden(proxy, 0.0, rng)}
    filled = copies(columns, "y ~ x", using=["proxy"])
    assert pooled([least_squares(y, d["x"]) for d in filled])[0] == pytest.approx(
        least_squares(y, x)[0], abs=0.06
    )
    assert np.std(filled[0]["x"] - x) < 0.4


def test_an_auxiliary_column_tells_a_labelled_outcome():
    rng = np.random.default_rng(11)
    x = rng.normal(size=400)
    won, gaps = rng.random(400) < expit(x), np.arange(400) < 150
    y = np.where(gaps, None, np.where(won, "won", "lost"))
    columns = {"x": x, "y": y, "cheer": hidden(4 * won + rng.normal(size=400), 0.1, rng)}
    prepared = imputed(columns, "y ~ x", "bernoulli", using=["cheer"])
    rows = prepared.model.table.source_rows - 1
    assert (prepared.scored == ~gaps[rows]).all() and len(rows) == 400 - np.isnan(
        columns["cheer"][gaps]
    ).sum()
    assert np.mean([(m.rows.observed.y == won[rows])[gaps[rows]] for m in prepared.models]) > 0.9


def test_a_copy_of_a_column_that_is_missing_with_it_does_no_harm():
    rng = np.random.default_rng(12)
    x = rng.normal(size=1000)
    y, seen = x + rng.normal(size=1000), hidden(x, 0.5, rng)
    filled = copies({"metres": seen, "feet": 3.28 * seen, "y": y}, "y ~ metres", count=5, using=["feet"])
    assert pooled([least_squares(y, d["metres"]) for d in filled])[0][1] == pytest.approx(1, rel=0.1)
