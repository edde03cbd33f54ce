from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescli.engines.embedded import Embedded
from bayescli.fitting.sampling import fit_model
from bayescli.model.program import plain_program
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.spec.records import Sampling
from modelling import model_of, study

IN_SCIPY = {
    "normal(1, 2)": stats.norm(1, 2),
    "std_normal()": stats.norm(),
    "student_t(3, 1, 2)": stats.t(3, 1, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "double_exponential(1, 2)": stats.laplace(1, 2),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "skew_normal(1, 2, 3)": stats.skewnorm(3, 1, 2),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "beta(2, 3)": stats.beta(2, 3),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    "lognormal(1, 2)": stats.lognorm(2, scale=np.e),
    "weibull(3, 2)": stats.weibull_min(3, scale=2),
    "frechet(3, 2)": stats.invweibull(3, scale=2),
    "chi_square(3)": stats.chi2(3),
    "inv_chi_square(3)": stats.invgamma(1.5, scale=0.5),
    "scaled_inv_chi_square(3, 2)": stats.invgamma(1.5, scale=6),
    "rayleigh(2)": stats.rayleigh(scale=2),
    "pareto(2, 3)": stats.pareto(3, scale=2),
}


def prior_draws(formula, priors, family="gaussian"):
    model = replace(model_of(study(), formula, family, priors), prior_only=True)
    return fit_model(model, Sampling(draws=2000)).posterior.parameters


def assert_same_distribution(draws, truth):
    # The largest gap between distribution functions; 2,000 independent draws pass 0.045 once in 1,000.
    assert stats.kstest(draws, truth).statistic < 0.045


def test_every_distribution_is_held_against_scipy():
    assert {text.split("(")[0] for text in IN_SCIPY} == set(DISTRIBUTIONS)


@pytest.mark.parametrize("text", IN_SCIPY)
def test_a_prior_has_its_density_and_support(text):
    model = model_of(study(), "y ~ x", priors={"x": text})
    built, prior = Embedded(plain_program(model)), model.b.priors[1]
    variables = built.constrain(built.unconstrain(built.program.start) + 0.3)
    density = variables["log_prior"][built.program.priors.index("x")]
    assert density == pytest.approx(IN_SCIPY[text].logpdf(variables["b"][1]))
    assert (prior.lower, prior.upper) == IN_SCIPY[text].support()


def test_the_most_particular_key_wins():
    priors = {
        "arm[b]": "normal(0, 1)",
        "arm": "normal(0, 2)",
        "slopes": "normal(0, 3)",
        "sigma": "normal(0, 4)",
    }
    priors |= {"sigma~z": "normal(0, 5)", "sd": "normal(0, 6)", "sd(x | school)": "normal(0, 7)"}
    model = model_of(study(), ["y ~ arm + x + (x | school)", "sigma ~ z + (1 | item)"], priors=priors)
    stated = {line.parameter: int(line.prior[-2]) for line in model.prior_lines if not line.is_default}
    assert stated == {
        "arm[b]": 1,
        "arm[c]": 2,
        "x": 3,
        "sigma~Intercept": 4,
        "sigma~z": 5,
        "sd(Intercept|school)": 6,
        "sd(x|school)": 7,
    }


def test_the_intercepts_prior_is_for_predictors_at_their_means():
    priors = {"Intercept": "normal(10, 1)", "x": "normal(2, 1)"}
    centred, at_zero = prior_draws("y ~ x", priors), prior_draws("y ~ 0 + Intercept + x", priors)
    assert_same_distribution(centred["Intercept"] + centred["x"] * study()["x"].mean(), stats.norm(10).cdf)
    assert_same_distribution(at_zero["Intercept"], stats.norm(10).cdf)


def test_group_effects_follow_their_scales_and_correlation():
    draws = prior_draws("y ~ (x | school)", {"sd": "gamma(4, 2)", "cor": "lkj(2)"})
    first, second = (draws[f"{name}|school[0]"] / draws[f"sd({name}|school)"] for name in ("Intercept", "x"))
    correlation = draws["cor(Intercept,x|school)"]
    assert_same_distribution(draws["sd(x|school)"], stats.gamma(4, scale=0.5).cdf)
    assert_same_distribution(correlation, stats.beta(2, 2, -1, 2).cdf)
    assert_same_distribution((second - correlation * first) / np.sqrt(1 - correlation**2), stats.norm.cdf)


def test_shrinkage_priors_follow_their_definitions():
    rng, size = np.random.default_rng(1), 200_000
    scale = np.abs(rng.standard_t(3, size) * rng.standard_cauchy(size)) * 0.5 * 2
    slab = 3**2 * stats.invgamma(2, scale=2).rvs(size, rng)
    explained = rng.beta(0.3 * 4, 0.7 * 4, size)
    scales = {
        "horseshoe(3, scale_global = 0.5, scale_slab = 3)": np.sqrt(slab * scale**2 / (slab + scale**2)),
        "r2d2(0.3, 4)": 2 * np.sqrt(rng.beta(0.5, 0.5, size) * explained / (1 - explained)),
    }
    for text, sds in scales.items():
        draws = prior_draws("y ~ x + z", {"slopes": text, "sigma": "constant(2)"})
        assert_same_distribution(draws["x"], sds * rng.standard_normal(size))
