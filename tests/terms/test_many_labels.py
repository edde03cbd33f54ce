"""A factored design is the full one, and nothing that follows from it can tell them apart."""

import numpy as np
import pytest

from bayescli import limits
from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.factored_matrix import FactoredMatrix
from bayescli.fitting.tuning.approximation import Approximator
from bayescli.model.likelihoods import least_squares
from bayescli.model.program import plain_program
from bayescli.terms import fixed_effects
from modelling import model_of

ROWS = 900
_rng = np.random.default_rng(3)
COLUMNS = {
    "g": [f"g{n}" for n in _rng.permutation(np.arange(ROWS) % 45)],
    "h": [f"h{n}" for n in _rng.integers(41, size=ROWS)],
    "arm": _rng.choice(["a", "b", "c"], ROWS),
    "site": _rng.integers(7, size=ROWS),
    "year": _rng.integers(2000, 2020, ROWS),
    "x": _rng.lognormal(size=ROWS),
    "w": _rng.uniform(0.2, 3, ROWS),
    "y": _rng.normal(size=ROWS),
    "grade": _rng.integers(1, 5, ROWS),
}
CASES = {
    "beside a square": ("y ~ year + I(year^2) + g", "gaussian", {}),
    "slopes": ("y | weights(w) ~ x * g + arm", "gaussian", {}),
    "crossed": ("y ~ 0 + g + h + (1 | site)", "student", {}),
    "in two formulas": (["y ~ g:poly(x, 2)", "sigma ~ h"], "gaussian", {}),
    "sum contrasts": ("y ~ g * year", "gaussian", {"contrasts": {"g": "sum"}}),
    "thresholds": ("grade ~ g + mo(site)", "cumulative", {}),
}


def _design(model):
    return model.rows.designs["mu"][model.coefficients].values


@pytest.fixture
def factoring(monkeypatch):
    return lambda: monkeypatch.setattr(fixed_effects, "LARGE_DESIGN", 0)


@pytest.mark.parametrize("name", CASES)
def test_the_design_the_priors_and_the_posterior_are_those_of_the_full_matrix(name, factoring):
    formula, family, dataset = CASES[name]
    full = model_of(COLUMNS, formula, family, **dataset)
    factoring()
    factored = model_of(COLUMNS, formula, family, **dataset)
    assert isinstance(_design(factored), FactoredMatrix)
    assert isinstance(_design(full), np.ndarray)
    np.testing.assert_allclose(_design(factored), _design(full), rtol=1e-13)
    for own, other in zip(factored.priors, full.priors, strict=True):
        assert (own.name, own.arguments) == (other.name, pytest.approx(other.arguments, rel=1e-6))
    built = [Embedded(plain_program(each)) for each in (factored, full)]
    start = built[1].unconstrain(built[1].program.start)
    point = start + 1e-3 * np.random.default_rng(0).normal(size=len(start))
    assert built[0].density(point)[0] == pytest.approx(built[1].density(point)[0], rel=1e-7)
    blocks = {key: value + np.linspace(0, 0.01, len(value))[:, None] for key, value in full.start.items()}
    for rows in (slice(None), [5, 2]):
        found = [each.log_likelihood(each.rows.take(rows), blocks) for each in (factored, full)]
        np.testing.assert_allclose(*found, rtol=1e-9)
    modes = [Approximator(each).near(each.start).point["b"] for each in (factored, full)]
    np.testing.assert_allclose(*modes, atol=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "y | weights(w) ~ x + g + s(year, k = 4)",
        "y ~ g + (x | site) + (1 | site:arm)",
        "mvbind(y, x) ~ g + (1 | site)",
    ],
)
def test_a_few_rotated_rows_stand_for_a_factored_design(formula, factoring, monkeypatch):
    monkeypatch.setattr(least_squares, "_ROWS_IN_A_PIECE", 100)
    factoring()
    model = model_of(COLUMNS, formula)
    fewer, rng = least_squares.sufficient_rows(model.rows), np.random.default_rng(0)
    blocks = {key: value + rng.normal(size=(len(value), 3)) for key, value in model.start.items()}

    def products(rows):
        means = model.linear(rows.designs, blocks).values()
        residuals = np.vstack([seen.modelled - mean for seen, mean in zip(rows.outcomes, means, strict=True)])
        return (residuals * rows.row_weights) @ residuals.T

    assert len(fewer) < ROWS / 5
    np.testing.assert_allclose(products(fewer), products(model.rows), rtol=1e-10)


def test_in_a_huge_design_factors_of_fewer_labels_are_looked_up_too(monkeypatch):
    formula = "y ~ x + factor(year) + factor(site) + g"
    full = _design(model_of(COLUMNS, formula))
    monkeypatch.setattr(fixed_effects, "HUGE_DESIGN", 0)
    factored = _design(model_of(COLUMNS, formula))
    assert factored.entries.shape == (ROWS, 6)
    np.testing.assert_array_equal(factored, full)


def test_a_design_is_factored_rather_than_refused(monkeypatch):
    monkeypatch.setattr(limits, "DESIGN_NUMBERS", 6 * ROWS)
    assert _design(model_of(COLUMNS, "y ~ x + w + factor(site)")).shape == (ROWS, 9)


def test_a_column_that_is_constant_within_labels_is_still_found(factoring):
    factoring()
    size = [1e6 + 0.1 * int(label[1:]) for label in COLUMNS["g"]]
    with pytest.raises(UserError, match="cannot be told apart"):
        model_of(COLUMNS | {"size": size}, "y ~ size + g")


def test_a_design_past_the_limit_is_refused_unless_it_is_factored(factoring, monkeypatch):
    factoring()
    monkeypatch.setattr(limits, "DESIGN_NUMBERS", 10 * ROWS)
    assert _design(model_of(COLUMNS, "y ~ x + g")).shape == (ROWS, 46)
    for formula, dataset in (("y ~ g", {"contrasts": {"g": "helmert"}}), ("y ~ s(x, by = arm)", {})):
        with pytest.raises(UserError, match="the limit is 9,000"):
            model_of(COLUMNS, formula, **dataset)


def test_too_many_curves_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "CURVES", 44)
    with pytest.raises(UserError, match="45 labels, so as many curves"):
        model_of(COLUMNS, "y ~ s(x, by = g)")
