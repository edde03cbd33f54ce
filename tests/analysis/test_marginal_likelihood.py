"""Marginal likelihoods against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayescli.analysis.marginal_likelihood.records import MarginalLikelihood, weighed
from bayescli.fitting.marginal_likelihood.bridge import log_integral
from bayescli.workflow.bayes_factors import marginal_likelihood
from modelling import prepared_of

RNG = np.random.default_rng(5)
X, GROUP = RNG.normal(3, 2, 40), np.arange(40) % 8
Y = 1 + 0.3 * X + 0.4 * RNG.normal(size=8)[GROUP] + RNG.normal(size=40)
TIMES, COUNTS = RNG.gamma(2, 3, 40), RNG.poisson(3, 40)
COLUMNS = {"x": X, "g": GROUP, "y": Y, "time": TIMES, "count": COUNTS, "won": 1 * (COUNTS > 3)}
CENTRED = X - X.mean()
NONE = np.empty(0, dtype=np.intp)


def estimated(columns, formula, family, priors, draws=500):
    prepared = prepared_of(columns, formula, family, priors, {"sampling": {"draws": draws}})
    return marginal_likelihood(prepared.model, prepared.spec)


def assert_agrees(exact, formula, family, priors, columns=COLUMNS):
    found = estimated(columns, formula, family, priors)
    assert not found.withheld
    assert found.error < 0.05
    assert abs(found.log - exact) < 4 * found.error + 1e-3


def normal_evidence(y, covariance):
    return stats.multivariate_normal(np.zeros(len(y)), covariance).logpdf(y)


def over_a_grid(log_density, *axes):
    """By the trapezoid rule. `log_density` takes one number for each axis."""
    heights = np.vectorize(log_density)(*np.meshgrid(*axes, indexing="ij"))
    total = np.exp(heights - heights.max())
    for axis in reversed(axes):
        total = integrate.trapezoid(total, axis)
    return heights.max() + np.log(total)


def test_a_normal_regression():
    exact = normal_evidence(Y, 9 + 0.25 * np.outer(CENTRED, CENTRED) + 1.44 * np.eye(40))
    priors = {"Intercept": "normal(0, 3)", "x": "normal(0, 0.5)", "sigma": "constant(1.2)"}
    assert_agrees(exact, "y ~ x", "gaussian", priors)


def test_a_cauchy_prior_on_a_slope():
    def joint(slope):
        return normal_evidence(Y - slope * CENTRED, 9 + np.eye(40)) + stats.cauchy(0, 0.7).logpdf(slope)

    priors = {"Intercept": "normal(0, 3)", "x": "cauchy(0, 0.7)", "sigma": "constant(1)"}
    assert_agrees(over_a_grid(joint, np.linspace(-0.5, 1, 80)), "y ~ x", "gaussian", priors)


def test_a_bounded_prior_is_renormalised():
    prior = stats.truncnorm(0.5, np.inf, 0, 0.5)

    def joint(slope):
        return normal_evidence(Y - slope * CENTRED, 9 + np.eye(40)) + prior.logpdf(slope)

    bounded = {"prior": "normal(0, 0.5)", "lower": 0.25}
    priors = {"Intercept": "normal(0, 3)", "x": bounded, "sigma": "constant(1)"}
    assert_agrees(over_a_grid(joint, np.linspace(0.25, 1, 300)), "y ~ x", "gaussian", priors)


def test_beta_and_binomial():
    total = COUNTS.sum()
    exact = np.log(special.comb(12, COUNTS)).sum() + special.betaln(2 + total, 3 + 480 - total)
    priors = {"Intercept": "beta(2, 3)"}
    assert_agrees(exact - special.betaln(2, 3), "count | trials(12) ~ 1", "binomial(identity)", priors)


def test_poisson_and_gamma():
    shape = 3 + COUNTS.sum()
    exact = 3 * np.log(2) - special.gammaln(3) + special.gammaln(shape) - shape * np.log(42)
    exact -= special.gammaln(COUNTS + 1).sum()
    assert_agrees(exact, "count ~ 1", "poisson(identity)", {"Intercept": "gamma(3, 2)"})


def test_a_prior_is_cut_to_the_means_that_the_family_allows():
    def joint(mean):
        return stats.poisson(mean).logpmf(COUNTS).sum() + stats.halfnorm(0, 3).logpdf(mean)

    exact = over_a_grid(joint, np.linspace(1, 6, 100))
    assert_agrees(exact, "count ~ 1", "poisson(identity)", {"Intercept": "normal(0, 3)"})


def test_a_mixed_model():
    together, fixed = GROUP[:, None] == GROUP, 9 + np.outer(CENTRED, CENTRED)

    def joint(sd, sigma):
        covariance = fixed + sd**2 * together + sigma**2 * np.eye(40)
        return normal_evidence(Y, covariance) + np.log(2 / np.pi) / 2 - sd**2 / 2 - sigma

    exact = over_a_grid(joint, np.linspace(0, 2.5, 30), np.linspace(0.4, 2, 25))
    priors = {
        "Intercept": "normal(0, 3)",
        "x": "normal(0, 1)",
        "sd": "normal(0, 1)",
        "sigma": "exponential(1)",
    }
    assert_agrees(exact, "y ~ x + (1 | g)", "gaussian", priors)


def test_correlated_effects_under_lkj():
    together = GROUP[:, None] == GROUP

    def joint(cor):
        varying = 0.25 * (1 + cor * np.add.outer(X, X) + np.outer(X, X)) * together
        return normal_evidence(Y, 9 + varying + np.eye(40)) + np.log(0.75 * (1 - cor**2))

    priors = {"Intercept": "normal(0, 3)", "sd": "constant(0.5)", "cor": "lkj(2)", "sigma": "constant(1)"}
    assert_agrees(
        over_a_grid(joint, np.linspace(-0.9999, 0.9999, 200)), "y ~ 1 + (x | g)", "gaussian", priors
    )


@pytest.mark.parametrize(("formula", "family"), [("log(time) ~ 1", "gaussian"), ("time ~ 1", "lognormal")])
def test_the_evidence_is_of_the_raw_outcome(formula, family):
    exact = normal_evidence(np.log(TIMES), 4 + 0.64 * np.eye(40)) - np.log(TIMES).sum()
    assert_agrees(exact, formula, family, {"Intercept": "normal(0, 2)", "sigma": "constant(0.8)"})


def test_another_family_with_censoring_and_weights():
    seen, weights = np.minimum(TIMES, 8), 1 + GROUP % 3

    def joint(eta):
        own = stats.expon(scale=np.exp(eta))
        return weights @ np.where(seen < 8, own.logpdf(seen), own.logsf(8)) + stats.norm(0, 2).logpdf(eta)

    exact, columns = (
        over_a_grid(joint, np.linspace(1, 3.5, 80)),
        {"t": seen, "c": 1 * (seen == 8), "w": weights},
    )
    assert_agrees(
        exact, "t | cens(c) + weights(w) ~ 1", "exponential", {"Intercept": "normal(0, 2)"}, columns
    )


def test_a_shifts_prior_keeps_the_mass_that_the_rows_refute():
    def joint(shift):
        return stats.lognorm(0.8, shift, np.exp(1.5)).logpdf(1 + TIMES).sum() - np.log(20)

    exact = over_a_grid(joint, np.linspace(0, 1 + TIMES.min(), 200))
    priors = {"Intercept": "constant(1.5)", "sigma": "constant(0.8)", "ndt": "uniform(0, 20)"}
    assert_agrees(exact, "t ~ 1", "shifted_lognormal", priors, {"t": 1 + TIMES})


def test_ordered_thresholds():
    grades = np.repeat([1, 2, 3], [10, 18, 12])

    def joint(low, high):
        if low >= high:
            return -np.inf
        shares = np.diff([0, *special.expit([low, high]), 1])
        return np.log(shares) @ [10, 18, 12] + np.log(2 / (8 * np.pi)) - (low**2 + high**2) / 8

    exact = over_a_grid(joint, np.linspace(-3.5, 1, 60), np.linspace(-1, 3, 60))
    assert_agrees(exact, "grade ~ 1", "cumulative", {"threshold": "normal(0, 2)"}, {"grade": grades})


def test_failed_sampling_withholds_the_figure():
    found = estimated(COLUMNS, "y ~ 1", "gaussian", {"Intercept": "normal(0, 3)"}, draws=10)
    assert "failed its checks" in found.withheld
    assert np.isnan(found.log)


def test_the_error_is_the_spread_of_repeated_estimates_from_sticky_chains():
    def estimate(seed):
        rng = np.random.default_rng(seed)
        draws = np.log(rng.gamma(0.7, size=(2, 40, 3))).repeat(5, axis=1)
        return log_integral(lambda u: (0.7 * u - np.exp(u)).sum(), draws, NONE, rng)

    found = [estimate(seed) for seed in range(60)]
    scores = np.array([(each.value - 3 * special.gammaln(0.7)) / each.error for each in found])
    assert abs(scores.mean()) < 0.5
    assert 0.7 < scores.std() < 1.4


def test_the_error_is_large_where_the_warp_cannot_match_the_density():
    rng = np.random.default_rng(1)
    draws = rng.choice([-1, 1], (2, 300, 30)) + 0.05 * rng.standard_normal((2, 300, 30))
    assert log_integral(lambda u: -200 * ((np.abs(u) - 1) ** 2).sum(), draws, NONE, rng).error > 0.2


def test_probabilities_need_every_model():
    marginals = {"a": MarginalLikelihood(-1001, 0.03), "b": MarginalLikelihood(-1001 + np.log(3), 0.04)}
    best, other = weighed(marginals)
    assert (best.name, best.log_factor, best.factor_error) == ("b", 0, 0)
    assert (best.probability, other.probability, other.factor_error) == pytest.approx((0.75, 0.25, 0.05))
    best, other, lost = weighed({"c": MarginalLikelihood(withheld="It failed."), **marginals})
    assert (lost.name, other.log_factor) == ("c", pytest.approx(-np.log(3)))
    assert np.isnan([best.probability, other.probability, lost.log_factor]).all()
