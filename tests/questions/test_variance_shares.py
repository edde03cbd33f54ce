"""icc(), against its formulas, and the families' residual variances against simulation."""

import numpy as np
import pytest

from bayescli.errors import UserError


def test_slopes_are_averaged_over_the_rows_and_each_grouping_has_its_share(study):
    fit = study("y | weights(n) ~ x + (x | g) + (z || h)")
    x, z, n = (fit.column(name)[:, None] for name in "xzn")
    level, slope, cor = fit["sd(Intercept|g)"], fit["sd(x|g)"], fit["cor(Intercept,x|g)"]
    of_g = (n * (level**2 + 2 * cor * level * slope * x + (slope * x) ** 2)).sum(axis=0) / n.sum()
    of_h = fit["sd(Intercept|h)"] ** 2 + fit["sd(z|h)"] ** 2 * (n * z**2).sum() / n.sum()
    found = fit.ask("icc()")
    assert found.labels["group"].texts() == ["g", "h"]
    np.testing.assert_allclose(found.draws, np.array([of_g, of_h]) / (of_g + of_h + fit["sigma"] ** 2))


@pytest.mark.parametrize(
    ("formula", "family", "residual"),
    [
        ("won ~ 1", "bernoulli", lambda fit: np.pi**2 / 3),
        ("dose ~ 1", "cumulative(probit)", lambda fit: 1),
        ("y | se(share) ~ 1", "gaussian", lambda fit: (fit.column("share") ** 2).mean()),
        ("k ~ x", "poisson", lambda fit: np.log1p(1 / fit.draws("means()")[0])),
        ("k ~ x", "negbinomial", lambda fit: np.log1p(1 / fit.draws("means()")[0] + 1 / fit["shape"])),
    ],
)
def test_the_residual_variance(study, formula, family, residual):
    fit = study(f"{formula} + (1 | g)", family)
    between = fit["sd(Intercept|g)"] ** 2
    np.testing.assert_allclose(fit.draws("icc()")[0], between / (between + residual(fit)))


def test_autoregressive_residuals_count_with_their_whole_variance(study):
    table = {"y": np.sin(np.arange(40.0) ** 2), "t": np.arange(40) % 10, "g": np.repeat(list("abcd"), 10)}
    fit = study("y ~ (1 | g) + ar(t, gr = g)", data=table)
    between, residual = fit["sd(Intercept|g)"] ** 2, fit["sigma"] ** 2 / (1 - fit["ar[1]"] ** 2)
    np.testing.assert_allclose(fit.draws("icc()")[0], between / (between + residual))


@pytest.mark.parametrize(
    ("family", "on_scale", "fixed"),
    [
        ("student", "{}", {"nu": 12, "sigma": 2}),
        ("skew_normal", "{}", {"alpha": 4, "sigma": 2}),
        ("exgaussian", "{}", {"beta": 1, "sigma": 2}),
        ("lognormal", "log({})", {"sigma": 2}),
        ("gamma", "log({})", {"shape": 2}),
        ("exponential", "log({})", {}),
        ("weibull", "log({})", {"shape": 2}),
        ("beta", "logit({})", {"phi": 9, "Intercept": 1}),
    ],
)
def test_it_is_the_variance_of_simulated_outcomes_on_the_predictors_scale(study, family, on_scale, fixed):
    fixed = {"Intercept": 0, "sd(Intercept|g)": 1, **{f"Intercept|g[g{n}]": 0 for n in range(6)}, **fixed}
    fit = study("share ~ (1 | g)", family, fixed=fixed, draws=1000)
    simulated = fit.draws(on_scale.format("predicted(data)")).var()
    assert 1 / fit.draws("icc()")[0, 0] - 1 == pytest.approx(simulated, rel=0.04)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x + s(z)", "gaussian", "no group term"),
        ("k ~ (1 | g)", "zero_inflated_poisson", "no residual variance"),
        ("y ~ (1 | g)", "gaussian(log)", "no residual variance"),
        ("vote ~ (1 | g)", "categorical", "no one linear predictor"),
    ],
)
def test_it_is_refused_before_sampling_where_it_has_no_meaning(study, formula, family, message):
    with pytest.raises(UserError, match=message):
        study(formula, family, questions={"q": "icc()"})
