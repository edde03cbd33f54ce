"""A transformed outcome answers on its raw scale."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayescli.errors import UserError
from bayescli.model.likelihoods.independent import IndependentRows
from families.outcomes import learned, scipy_parts, scope_of, values_of

Y = np.array([0.2, 0.5, 0.9])
# The left side, the transform and its inverse.
TRANSFORMS = [
    ("log(y)", np.log, np.exp),
    ("log(y + 1)", np.log1p, np.expm1),
    ("log1p(2 * y)", lambda y: np.log1p(2 * y), lambda z: np.expm1(z) / 2),
    ("log10(y)", np.log10, lambda z: 10**z),
    ("I(1 - log2(y))", lambda y: 1 - np.log2(y), lambda z: 2 ** (1 - z)),
    ("sqrt(y)", np.sqrt, lambda z: max(z, 0) ** 2),
    ("I(y^(1/3))", np.cbrt, lambda z: max(z, 0) ** 3),
    ("logit(y)", special.logit, special.expit),
    ("I(-y / 4)", lambda y: -y / 4, lambda z: -4 * z),
    ("scale(y)", lambda y: (y - Y.mean()) / Y.std(ddof=1), lambda z: Y.mean() + z * Y.std(ddof=1)),
]


def true_mean(family, inverse, low=-np.inf, high=np.inf):
    rest = scipy_parts(family, 0.6)[1]
    reach = 30 if family in ("gaussian", "skew_normal") else np.inf
    ends = np.clip([-reach, 0, 0.6, reach], low, high)
    parts = [integrate.quad(lambda z: inverse(z) * rest.pdf(z), *ends[n : n + 2])[0] for n in range(3)]
    return sum(parts) / (rest.cdf(high) - rest.cdf(low))


@pytest.mark.parametrize(("left", "forward", "inverse"), TRANSFORMS, ids=[t[0] for t in TRANSFORMS])
def test_density_mean_and_draws(left, forward, inverse):
    outcome, observed = learned(left, "gaussian", y=Y)
    values, normal = values_of(outcome, observed, 0.6), stats.norm(0.6, 0.8)
    slope = (forward(Y + 1e-6) - forward(Y - 1e-6)) / 2e-6
    wanted = normal.logpdf(forward(Y)) + np.log(abs(slope))
    np.testing.assert_allclose(IndependentRows(outcome).log_likelihood(observed, values)[0], wanted, 1e-7)
    np.testing.assert_allclose(
        outcome.cdf(observed, values, Y)[0], (normal.cdf if slope[0] > 0 else normal.sf)(forward(Y))
    )
    np.testing.assert_allclose(outcome.mean(observed, values), true_mean("gaussian", inverse), 1e-7)
    draws = IndependentRows(outcome).draw(observed, values, np.random.default_rng(1), (1, 3))
    np.testing.assert_allclose(draws[0], [inverse(z) for z in np.random.default_rng(1).normal(0.6, 0.8, 3)])
    assert outcome.name == "y"


@pytest.mark.parametrize(
    ("left", "family", "inverse", "bounds"),
    [
        ("log(y)", "skew_normal", np.exp, ()),
        ("logit(y)", "student", special.expit, ()),
        ("sqrt(y)", "asym_laplace", lambda z: max(z, 0) ** 2, ()),
        ("log(y) | trunc(-2, 0.2)", "gaussian", np.exp, (-2, 0.2)),
        ("log(y) | trunc(lb = -2)", "gaussian", np.exp, (-2,)),
    ],
)
def test_means_under_other_families(left, family, inverse, bounds):
    outcome, observed = learned(left, family, y=Y)
    found = outcome.mean(observed, values_of(outcome, observed, 0.6))
    np.testing.assert_allclose(found, true_mean(family, inverse, *bounds), 1e-6)


@pytest.mark.parametrize(
    ("left", "family"), [("log(y)", "student"), ("log(y)", "asym_laplace"), ("I(1/y)", "gaussian")]
)
def test_a_mean_that_does_not_exist_is_refused(left, family):
    outcome, observed = learned(left, family, y=Y)
    assert not outcome.has_mean
    with pytest.raises(UserError, match="no finite mean"):
        outcome.mean(observed, values_of(outcome, observed, 0.6))


def test_a_logged_gaussian_is_a_lognormal_even_when_censored():
    pair = [
        learned(f"{y} | cens(c)", f, y=Y, c=[0, 1, -1])
        for y, f in (("log(y)", "gaussian"), ("y", "lognormal"))
    ]
    np.testing.assert_allclose(
        *(IndependentRows(o).log_likelihood(rows, values_of(o, rows, 0.6)) for o, rows in pair)
    )


def test_no_probability_lies_outside_the_domain():
    outcome, observed = learned("sqrt(y)", "gaussian", y=Y)
    values = values_of(outcome, observed, 0.6)
    np.testing.assert_allclose(
        outcome.cdf(observed, values, np.array([-1, 0, np.inf]))[0], [0, stats.norm.cdf(-0.75), 1]
    )


def test_a_shifted_count_takes_no_jacobian():
    outcome, observed = learned("I(10 - 2 * y)", "poisson", y=[1, 2, 5])
    values = values_of(outcome, observed, 3)
    np.testing.assert_allclose(
        IndependentRows(outcome).log_likelihood(observed, values)[0], stats.poisson(3).logpmf([8, 6, 0])
    )
    np.testing.assert_allclose(outcome.cdf(observed, values, 2), stats.poisson(3).sf(5))


def test_scale_is_replayed_on_other_rows():
    outcome, _ = learned("scale(y)", "gaussian", y=[1, 2, 3])
    np.testing.assert_allclose(outcome.observe(scope_of(y=[4, 6])).modelled, [2, 4])
