"""me() and mi(): their densities against SciPy, their scores against quadrature, and what is refused."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayescli.analysis.loo.metrics import fit_metrics
from bayescli.analysis.loo.row_pass import likelihood_and_mean
from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.program import plain_program
from modelling import model_of, prepared_of

RNG = np.random.default_rng(3)
ROWS = 24
TRUE, SE = RNG.normal(5, 1, ROWS), RNG.uniform(0.3, 1, ROWS) * (np.arange(ROWS) > 1)
GAPS = np.arange(ROWS) % 8 == 2
DATA = {
    "x": TRUE + SE * RNG.normal(size=ROWS),
    "se": SE,
    "z": RNG.normal(size=ROWS),
    "y": TRUE + RNG.normal(0, 0.3, ROWS),
    "k": RNG.poisson(np.exp(TRUE - 3)),
    "m": np.where(GAPS, np.nan, special.expit(TRUE - 5)),
    "g": np.arange(ROWS) % 3,
}


def several(*outcomes, **keys):
    listed = [dict(zip(("formula", "family"), each.split(";"), strict=False)) for each in outcomes]
    return None, None, None, {"outcomes": listed, **keys}


def assert_prior_density(model, name, expected):
    """`expected` is of the block's values, given a point. Only the block's own deviates are moved."""
    built, gaps = Embedded(plain_program(replace(model, prior_only=True))), []
    for deviates in RNG.normal(size=(3, len(model.layout[name].names))):
        at = [built.unconstrain({**built.program.start, f"z_{name}": deviates + h}) for h in (0, 1e-6, -1e-6)]
        here, up, down = map(built.constrain, at)
        jacobian = np.log(np.abs(up[name] - down[name]) / 2e-6).sum()
        gaps.append(built.density(at[0])[0] - jacobian - expected(here).sum())
    assert_allclose(gaps, gaps[0], atol=1e-6, equal_nan=False)


def test_measurements_and_true_values_have_their_joint_density():
    priors = {"meanme": "flat", "sdme": "flat"}
    built, gaps = (
        Embedded(plain_program(replace(model_of(DATA, "y ~ me(x, se)", priors=priors), prior_only=True))),
        [],
    )
    for mean, sd in ((4.0, 0.5), (5.0, 1.0), (7.0, 3.0)):
        start = {**built.program.start, "mean_me_1": mean, "sd_me_1": sd}
        deviates = RNG.normal(size=ROWS - 2)
        at, moved = (built.unconstrain(start | {"z_me_1": deviates + h}) for h in (0, 1))
        true = built.constrain(at)["me_1"]
        joint = stats.norm.logpdf([*DATA["x"][:2], *true], mean, sd).sum()
        joint += stats.norm.logpdf(DATA["x"][2:], true, SE[2:]).sum()
        jacobian = np.log(built.constrain(moved)["me_1"] - true).sum() + np.log(sd)
        gaps.append(built.density(at)[0] - joint - jacobian)
    assert_allclose(gaps, gaps[0], atol=1e-8)


@pytest.mark.parametrize(
    ("left", "family", "distribution"),
    [
        ("m", "gaussian", lambda eta, p: stats.norm(eta, p["sigma_y2"])),
        ("log(m)", "gaussian", lambda eta, p: stats.lognorm(p["sigma_y2"], scale=np.exp(eta))),
        ("m", "student", lambda eta, p: stats.t(p["nu_y2"], eta, p["sigma_y2"])),
        ("m", "lognormal", lambda eta, p: stats.lognorm(p["sigma_y2"], scale=np.exp(eta))),
        ("m", "exponential", lambda eta, p: stats.expon(scale=np.exp(eta))),
        ("m", "gamma", lambda eta, p: stats.gamma(p["shape_y2"], scale=np.exp(eta) / p["shape_y2"])),
        (
            "m",
            "weibull",
            lambda eta, p: stats.weibull_min(
                p["shape_y2"], scale=np.exp(eta) / special.gamma(1 + 1 / p["shape_y2"])
            ),
        ),
        ("m", "beta", lambda eta, p: stats.beta(*(special.expit(s * eta) * p["phi_y2"] for s in (1, -1)))),
    ],
)
def test_a_gap_has_its_familys_density(left, family, distribution):
    model = model_of(DATA, *several("y ~ mi(m)", f"{left} | mi() ~ 1;{family}"))
    assert model.layout["mi_1"].names == ("mi(m)[3]", "mi(m)[11]", "mi(m)[19]")
    assert_prior_density(model, "mi_1", lambda p: distribution(p["b"][2], p).logpdf(p["mi_1"]))


@pytest.mark.parametrize(
    ("formula", "family", "density", "mean"),
    [
        ("y ~ me(x, se)", "gaussian", lambda t: stats.norm.pdf(DATA["y"], t - 3, 0.5), lambda t: t - 3),
        (
            "k ~ me(x, se)",
            "poisson",
            lambda t: stats.poisson.pmf(DATA["k"], np.exp(t - 3)),
            lambda t: np.exp(t - 3),
        ),
    ],
)
def test_a_held_out_row_is_scored_with_its_true_value_integrated_out(formula, family, density, mean):
    model = model_of(DATA, formula, family)
    point = model.start | {"b": [[-3], [1]], "sigma": [[0.5]], "mean_me_1": [[5]], "sd_me_1": [[1]]}
    blocks = {key: np.tile(1.0 * np.array(value), 3000) for key, value in point.items()}
    linear, nothing = model.linear(model.rows.designs, blocks), np.zeros((ROWS, 3000))
    scores, means = averaged_scores(
        likelihood_and_mean, (nothing, nothing), model, model.rows, linear, blocks, 1
    )
    grid = np.linspace(-2, 12, 4000)[:, None]
    weights = stats.norm.pdf(grid, 5, 1) * stats.norm.pdf(DATA["x"][2:], grid, SE[2:])
    weights /= weights.sum(axis=0)
    assert_allclose(np.exp(scores[2:]).mean(axis=1), (weights * density(grid)[:, 2:]).sum(axis=0), rtol=0.05)
    assert_allclose(means[2:].mean(axis=1), (weights * mean(grid)).sum(axis=0), rtol=0.02)


def test_rows_with_gaps_are_kept_and_scored_only_for_what_was_seen():
    data = DATA | {"y": np.where(np.arange(ROWS) % 9 == 2, np.nan, DATA["y"])}
    prepared = prepared_of(data, *several("y | mi() ~ mi(m)", "m | mi() ~ z", sampling={"draws": 250}))
    fit = fit_model(prepared.model, prepared.spec.sampling)
    metrics, p = fit_metrics([fit], None, prepared.spec.report), fit.posterior.parameters
    assert metrics.scored.tolist() == [row != 2 for row in range(ROWS)]
    assert metrics.outcome.missing.tolist() == np.isnan(data["y"]).tolist()
    # Row 11 has y, but no m. Its in-sample density is elpd plus p_loo.
    centre = p["y~Intercept"] + p["y~mi(m)"] * (p["m~Intercept"] + p["m~z"] * DATA["z"][10])
    density = stats.norm.pdf(data["y"][10], centre, np.hypot(p["y~sigma"], p["y~mi(m)"] * p["m~sigma"]))
    assert metrics.scores.elpd[10] + metrics.scores.p_loo[10] == pytest.approx(np.log(density.mean()))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (("y ~ mi(m)",), r"needs a model of m that allows gaps"),
        (several("y ~ mi(m)", "m ~ z"), r"needs a model of m that allows gaps"),
        (several("y ~ m", "m | mi() ~ z"), "m has gaps"),
        (several("y ~ mi(log(m))", "m | mi() ~ z"), "takes the name of an outcome"),
        (several("y ~ mi(m)", "m | mi() ~ z;skew_normal"), "cannot serve as a predictor"),
        (several("y ~ mi(m)", "m | mi() + trunc(lb = 0) ~ z"), r"outcome with trunc\(\)"),
        (several("y ~ mi(m)", "m | mi() ~ z", rescor=True), r"mi\(m\)"),
        (several("y ~ me(x, se)", "x ~ z"), "a second model"),
        (("k | mi() ~ z", "poisson"), "does not go with the poisson family"),
        (("m | mi(se) ~ z",), "takes no argument"),
        (("mi(m) ~ z",), "cannot stand round an outcome"),
        (("y ~ me(x)",), 'needs "se"'),
        (("y ~ me(x, z)",), "is no standard error"),
        (("y ~ me(x, se) + me(x, 1):z",), "has one true value"),
        (("y ~ (me(x, se) | g)",), "cannot vary by group"),
        (("y ~ me(x, se):mo(g)",), r"cannot interact with mo\(\)"),
        (("y ~ I(me(x, se)^2)",), "me"),
        (("y ~ s(me(x, se))",), "me"),
        (("y | weights(se) ~ me(x, se)",), r"with weights\(\)"),
    ],
)
def test_what_makes_no_sense_is_refused(spec, message):
    with pytest.raises(UserError, match=message):
        model_of(DATA, *spec)
