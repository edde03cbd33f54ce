"""The samplers for least squares, against dense algebra, the Stan program and NUTS."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import linalg, stats

from bayescli.engines.embedded import Embedded
from bayescli.factored_matrix import FactoredMatrix
from bayescli.fitting.convergence import effective_size
from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.catalog.collapsed import Collapsed
from bayescli.fitting.exact.catalog.shrunk import Shrunk
from bayescli.fitting.exact.choice import exact_fit, sampler_for
from bayescli.fitting.exact.effect_draws import block_for
from bayescli.fitting.exact.linear import shrunk_rows
from bayescli.fitting.exact.linear.coefficients import Coefficients
from bayescli.fitting.exact.linear.levels import Levels
from bayescli.fitting.exact.linear.mixing import Mixing
from bayescli.fitting.exact.linear.nesting_step import NestingStep
from bayescli.fitting.exact.linear.priors import Priors
from bayescli.fitting.exact.linear.proposal import Proposal
from bayescli.fitting.exact.linear.rows_step import RowsStep
from bayescli.fitting.exact.linear.shrinkage import Shrinkage
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.sampling import fit_model, sample_model
from bayescli.model.program import assemble
from bayescli.spec.records import Sampling
from modelling import model_of


@cache
def columns(rows=360):
    """Groups of 1 to 30 rows, a skewed predictor, one that is constant in groups, and weights with zeros."""
    rng = np.random.default_rng(3)
    g, h = np.minimum(rng.geometric(0.05, rows), 45), rng.integers(65, size=rows)
    x, z, noise, u = rng.lognormal(size=rows), *rng.normal(size=(2, rows)), rng.normal(size=(3, rows))
    room = np.arange(rows) // 3
    y = 1 + 0.5 * x + u[2, g] + u[0, g] + 0.3 * u[1, g] * z + 0.5 * u[0, -1 - h] + noise
    return {
        "g": g, "h": h, "k": h % 4, "room": room, "school": room // 2, "x": x, "z": z, "of_g": u[2, g],
        "w": rng.uniform(0, 2, rows).round(1), "y": y, "noise": noise, "size": np.exp(y / 4),
        "nested": 3 * u[0, room] + 2 * u[1, room // 2] + 0.3 * noise, "wave": np.sin(2 * z) + u[0, g] + noise,
        "turn": np.arange(rows) % 3,
    }  # fmt: skip


@cache
def wide(rows=24, width=30):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    return {f"x{n}": x[:, n] for n in range(width)} | {"y": x[:, :3] @ [3, -1, 0.5] + rng.normal(size=rows)}


STATED = {
    "Intercept": "student_t(3, 0, 2.5)",
    "x": "constant(0.5)",
    "z": {"prior": "normal(0, 1)", "lower": 0},
    "of_g": "normal(0, 0.01)",
    "sd": {"prior": "normal(0, 1)", "upper": 1.3},
}
SLOW = pytest.mark.slow
CASES = {
    "slopes": ("y | weights(w) ~ x + of_g + z + offset(z) + (z | g)",),
    "scales near zero": ("noise ~ x + (z | g)",),
    "stated priors": ("y ~ x + of_g + z + (1 | g)", "gaussian", STATED),
    "labels": ("size ~ x + factor(g)", "lognormal"),
    "smooth": ("wave ~ s(z) + (1 | g) + (1 | k)",),
    "crossed": ("y ~ x + of_g + (z | g) + (1 | h)",),
    "nested": ("nested ~ x + (1 | school) + (1 | room)",),
}
SAMPLING, SHARES = Sampling(seed=1), (0.01, 0.25, 0.5, 0.75, 0.99)


def assert_same_posterior(fit, other):
    """The shares of draws below five quantiles of every parameter and log prior, in Monte Carlo errors."""
    assert fit.posterior.log_priors.keys() == other.posterior.log_priors.keys()
    names = sorted(fit.posterior.log_priors)
    both = [
        np.vstack([*(own.blocks[key] for key in fit.model.layout), *(own.log_priors[name] for name in names)])
        for own in (fit.posterior, other.posterior)
    ]
    both = [own[both[1].std(axis=1) > 1e-12] for own in both]
    for share in SHARES:
        below = [own <= np.quantile(np.hstack(both), share, axis=1)[:, None] for own in both]
        variance = sum(1 / effective_size(1.0 * own.reshape(len(own), 4, -1)) for own in below)
        errors = (below[0].mean(axis=1) - below[1].mean(axis=1)) / np.sqrt(share * (1 - share) * variance)
        assert np.abs(errors).max() < 4.5


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[SLOW] * (name in ("crossed", "nested", "smooth"))) for name in CASES]
)
def test_its_draws_are_those_of_nuts_even_in_the_tails(name):
    model = model_of(columns(), *CASES[name])
    sampler = Collapsed.of(model)
    if name in ("crossed", "nested"):
        sampler = replace(sampler, large=model.effects)
    assert_same_posterior(exact_fit(sampler, SAMPLING), sample_model(model, SAMPLING, None, 1).fit)


def from_the_prior(name, count, rng):
    """Sigma, and the sds of eight shrunk coefficients."""
    sigma = rng.lognormal(0, 0.7, (count, 1))
    if name == "r2d2":
        share = rng.beta(1, 1, (count, 1))
        return sigma, sigma * np.sqrt(rng.dirichlet([0.5] * 8, count) * share / (1 - share))
    wide = sigma * rng.standard_cauchy((count, 1)) * rng.standard_cauchy((count, 8))
    return sigma, (wide**-2 + rng.gamma(2, 1 / 2, (count, 1)) / 4) ** -0.5


@SLOW
@pytest.mark.parametrize("name", ["horseshoe", "r2d2"])
def test_shrunk_draws_are_those_of_weighted_draws_from_the_prior_even_in_the_tails(name):
    """NUTS diverges on these, so it cannot be the referee."""
    priors = {"slopes": f"{name}()", "x8": "student_t(4, 0, 2)", "sigma": "lognormal(0, 0.7)"}
    model, rng, count = (
        model_of(data := wide(8, 9), "y ~ 0 + .", priors=priors),
        np.random.default_rng(11),
        150_000,
    )
    sigma, sds = from_the_prior(name, count, rng)
    sds = np.hstack([sds, 2 * np.sqrt(4 / rng.chisquare(4, (count, 1)))])
    x, y = np.column_stack([data[f"x{n}"] for n in range(9)]), data["y"]
    covariances = x * sds[:, None] ** 2 @ x.T + sigma[..., None] ** 2 * np.eye(8)
    b = sds * rng.normal(size=sds.shape)
    missed = y - b @ x.T - sigma * rng.normal(size=(count, 8))
    solved = np.linalg.solve(covariances, np.stack(np.broadcast_arrays(y, missed), axis=2))
    weights = np.exp(-(np.linalg.slogdet(covariances)[1] + solved[..., 0] @ y) / 2)
    truth = np.hstack([b + sds**2 * (solved[..., 1] @ x), sigma]).T
    blocks = exact_fit(Shrunk.of(model), SAMPLING).posterior.blocks
    for share in SHARES:
        cuts = [np.quantile(own, share, weights=weights, method="inverted_cdf") for own in truth]
        below = 1.0 * (np.vstack([blocks["b"], blocks["sigma"]]) <= np.array(cuts)[:, None])
        variance = 1 / effective_size(below.reshape(10, 4, -1)) + weights @ weights / weights.sum() ** 2
        assert (np.abs(below.mean(axis=1) - share) < 4 * np.sqrt(share * (1 - share) * variance)).all()


def as_array(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def some_scales(priors):
    return priors.scales(priors.start + np.random.default_rng(1).normal(size=(4, len(priors.start))))


def covariance_of(effects, scales, draw):
    root = scales[effects.key("root")][draw]
    return np.kron(root @ root.T, np.eye(effects.levels))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + of_g + (z + of_g | g) + (z | k) + s(x)",
        "y ~ x + (1 | g) + (1 | mm(k, h))",
        "y ~ x + factor(g)",
    ],
)
def test_the_integral_is_the_density_of_a_normal_with_every_rows_covariance(formula):
    model = model_of(columns(), formula)
    squares, large = Squares(model), [each for each in model.effects if each.label == "g"]
    priors, own = Priors(squares), Coefficients(squares, [e for e in model.effects if e not in large])
    levels = Levels(large[0], squares.designs[large[0]], own.crossed) if large else None
    step, scales = RowsStep(priors, own, levels, {}), some_scales(priors)
    (means, precisions), x = squares.normal_priors, squares.columns
    z = {effects: as_array(squares.effect_columns(effects)) for effects in model.effects}
    expected = []
    for draw, sigma in enumerate(scales["sigma"]):
        whole = x / precisions @ x.T + sigma**2 * np.eye(len(x))
        whole += sum(z[each] @ covariance_of(each, scales, draw) @ z[each].T for each in z)
        expected.append(stats.multivariate_normal.logpdf(squares.outcome, x @ means, whole))
    assert np.ptp(step.integrated(scales, step.given({}, {}))[0] - expected) < 1e-6


def test_the_step_for_nested_groups_keeps_each_rows_predictor_and_integrates_what_it_moves():
    model = model_of(columns(), "nested ~ (x + z | school) + (z | room)")
    squares, (coarse, fine), rng = Squares(model), model.effects, np.random.default_rng(2)
    priors = Priors(squares)
    step, scales = NestingStep.of(priors, squares, coarse, fine), some_scales(priors)
    state = {key: values[:1] for key, values in scales.items()}
    before = {each: rng.normal(size=(each.size, 1)) for each in model.effects}
    after = step.redrawn(state, given := step.given(state, before), rng)
    z = np.hstack([as_array(squares.effect_columns(each)) for each in model.effects])
    old, new = (np.vstack([own[coarse], own[fine]])[:, 0] for own in (before, after))
    assert z @ new == pytest.approx(z @ old)
    moved = new != old
    assert moved.sum() == 2 * (coarse.levels + fine.levels)
    directions, expected = linalg.null_space(z[:, moved]), []
    for draw in range(4):
        whole = linalg.block_diag(covariance_of(coarse, scales, draw), covariance_of(fine, state, 0))
        precision = np.linalg.inv(whole)
        inner, slope = (
            directions.T @ precision[moved][:, moved] @ directions,
            precision[moved] @ old @ directions,
        )
        gain = slope @ np.linalg.solve(inner, slope) - np.linalg.slogdet(inner)[1]
        expected.append((gain - old @ precision @ old - np.linalg.slogdet(whole)[1]) / 2)
    assert np.ptp(step.integrated(scales, given)[0] - expected) < 1e-5
    crossed = Squares(model_of(columns(), "y ~ (1 | g) + (1 | h)"))
    assert NestingStep.of(priors, crossed, *crossed.model.effects) is None


def test_a_factored_design_keeps_its_digits_far_from_the_origin():
    rng, g = np.random.default_rng(4), np.arange(3000) % 80
    x = rng.normal(size=len(g))
    model = model_of({"g": g, "x": 1e8 + x, "y": x + rng.normal(size=len(g))}, "y ~ x + factor(g)")
    assert isinstance((squares := Squares(model)).columns, FactoredMatrix)
    assert Coefficients(squares, []).products[1, 1] == pytest.approx(len(x) * x.var(), rel=1e-6)


def test_a_fitted_proposal_draws_from_the_density_that_it_states():
    rng = np.random.default_rng(6)
    first = Proposal(np.ones(1), np.zeros((1, 2)), np.eye(2)[None], np.full((1, 1), 4.0))
    proposal = first.adapted(np.log(rng.exponential(size=(600, 2))) @ [[1, 0.5], [0, 1]])
    points = proposal.draw(100_000, rng)
    weights = np.exp(stats.norm.logpdf(points, -1).sum(axis=1) - proposal.log_density(points))
    assert len(proposal.shares) > 2
    assert np.average(points, axis=0, weights=weights) == pytest.approx([-1, -1], abs=0.02)
    assert np.cov(points.T, aweights=weights) == pytest.approx(np.eye(2), abs=0.02)


@pytest.mark.parametrize(
    "prior",
    ["horseshoe()", "horseshoe(3, 0.2, 2, 0.5, 7)", "horseshoe(par_ratio = 0.1)", "r2d2(0.3, 4, 0.7)"],
)
def test_a_shrinking_prior_is_the_stan_programs_and_its_slopes_are_its_own(prior):
    model = model_of(wide(), "y ~ 0 + x0 + x1 + x2", priors={"slopes": prior, "sigma": "flat"})
    shrinkage, rng = Shrinkage.of(model.b.priors[0], 24), np.random.default_rng(7)
    positions, sigma = rng.normal(size=(4, shrinkage.shared + 3)), rng.uniform(0.5, 2, 4)
    built, expected = Embedded(assemble(model, [], None)[0]), []
    for position, noise, variances in zip(positions, sigma, shrinkage.variances(positions), strict=True):
        first, own = np.exp(position[0]), np.exp(position[-3:])
        if "r2d2" in prior:
            values = {"R2_1": first / (1 + first), "shares_1": own / own.sum()}
            rest = stats.gamma.logpdf(own.sum(), 3 * 0.7) + np.log(own.sum())  # of the sum, which Stan lacks
        else:
            slab = np.exp(position[1]) * (noise / shrinkage.settings["scale_slab"]) ** 2
            values, rest = {"global_1": first, "slab_1": slab, "local_1": own}, 0
        found = built.constrain(built.unconstrain(values | {"sigma": noise, "z_b_1": np.ones(3)}))
        assert found["b"] == pytest.approx(noise * np.sqrt(variances))
        assert found["log_prior"] == pytest.approx(shrinkage.recorded(position[None]))
        expected.append(found["lp__"] - np.log(noise) + rest)
    assert np.ptp(shrinkage.log_prior(positions, sigma) - expected) < 1e-9
    pulls, step = rng.normal(size=(4, 3)), 1e-6 * rng.normal(size=positions.shape)
    up, down = (
        shrinkage.log_prior(at, sigma) + (pulls * np.log(shrinkage.variances(at))).sum(axis=1)
        for at in (positions + step, positions - step)
    )
    slopes = shrinkage.slopes(positions, shrinkage.variances(positions), sigma, pulls)
    slopes[:, -3:] += shrinkage.own_slopes(positions[:, -3:])
    assert (slopes * step).sum(axis=1) == pytest.approx((up - down) / 2, rel=1e-5)


@pytest.mark.parametrize("rows", [24, 60])
def test_shrunk_rows_integrate_and_draw_as_the_columns_precision_does(rows, monkeypatch):
    squares = Squares(model_of(wide(rows), "y ~ .", priors={"slopes": "horseshoe()"}))
    own, rng, x, y = (
        shrunk_rows.ShrunkRows(squares),
        np.random.default_rng(8),
        squares.columns,
        squares.outcome,
    )
    sets, expected = rng.lognormal(-3, 2, (3, 30)), []
    for variances in sets:
        precision = x.T @ x + np.diag(np.append(0, 1 / variances))
        left = y @ y - y @ x @ (mean := np.linalg.solve(precision, x.T @ y))
        expected.append(
            -(np.linalg.slogdet(precision)[1] + np.log(variances).sum() + (rows - 1) * np.log(left)) / 2
        )
    assert np.ptp([own.draw(each, 1, rng)[0] for each in sets] - np.array(expected)) < 1e-8
    _, sigma, b = map(np.array, zip(*(own.draw(sets[-1], 1.5, rng) for _ in range(600)), strict=True))
    assert sigma == pytest.approx(1.5 * np.sqrt(left / (rows - 1)))
    standard = (b - mean) @ np.linalg.cholesky(precision) / sigma[:, None]
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.001
    monkeypatch.setattr(shrunk_rows, "_SMALL", 0)
    (lengths, along, _), step = own.pulls(sets[:1]), 1e-6 * rng.normal(size=30)
    up, down = (own.draw(sets[0] * np.exp(sign * step), 1, rng)[0] for sign in (1, -1))
    assert ((rows - 1) * along - lengths)[0] @ step == pytest.approx(up - down, rel=1e-4)


def test_threads_never_change_the_draws(monkeypatch):
    monkeypatch.setattr("bayescli.fitting.exact.linear.sweeps._EFFECTS_AT_ONCE", 200)
    sampler, few = Collapsed.of(model_of(columns(), "y ~ x + (1 | g)")), replace(SAMPLING, draws=20)
    one, two = (exact_fit(sampler, few, None, threads).posterior.blocks for threads in (1, 2))
    assert all(np.array_equal(one[key], two[key]) for key in one)


@pytest.mark.parametrize(
    ("formula", "priors", "why"),
    [
        ("level ~ x + (1 | g)", None, "almost exactly|no peak"),
        ("of_g ~ x + (1 | g)", None, "almost exactly|no peak"),
        ("y ~ x + (1 | g)", {"x": "student_t(3, 0.68, 1e-7)"}, "two peaks"),
        ("y ~ x + (1 | g)", {"x": "logistic(0.9, 0.001)"}, "accepted|stayed"),
        # Either the intercept or the groups' effects must account for the outcome's level.
        ("high ~ x + (1 | k)", {"Intercept": "normal(0, 6)", "sd": "cauchy(0, 1)"}, "more than one peak"),
    ],
)
def test_it_is_in_doubt_where_its_chains_would_mislead(formula, priors, why):
    data = columns() | {"level": 2 * columns()["x"] + 1, "high": columns()["y"] + 40}
    model = model_of(data, formula, priors=priors)
    with pytest.raises(InDoubt, match=why):
        exact_fit(Collapsed.of(model), SAMPLING)


def test_a_prior_with_a_spike_a_few_sds_from_the_rows_leaves_it_in_doubt():
    """About 4 sds away it holds a third of the posterior, though hardly any proposal hits it."""
    model = model_of(columns(), "y ~ x + (1 | g)", priors={"x": "cauchy(0, 0.003)"})
    priors, rng = Priors(Squares(model)), np.random.default_rng(1)
    priors.refuse_conflict(priors.start, rng.normal([1, 0.003], 0.002, (1000, 2)))
    with pytest.raises(InDoubt, match="two peaks"):
        priors.refuse_conflict(priors.start, rng.normal([1, 3.5], 1, (1000, 2)))


@SLOW
def test_every_chain_shares_a_strong_effect_between_equal_columns():
    data = wide(40, 6) | {"x1": wide(40, 6)["x0"]}
    data["y"] = 60 * data["x0"] + np.random.default_rng(1).normal(size=40)
    model = model_of(data, "y ~ .", priors={"slopes": "horseshoe(scale_slab = 100)"})
    draws = exact_fit(Shrunk.of(model), replace(SAMPLING, draws=150)).posterior.parameters
    assert (draws["x0"] > draws["x1"]).reshape(4, -1).mean(axis=1) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(("origin", "precision"), [(0, np.float32), (1e6, np.float64)])
def test_effects_keep_double_precision_only_where_intercepts_and_slopes_cancel(origin, precision):
    model = model_of(columns() | {"z": (columns()["z"] + origin) / 1e6}, "y ~ z + (z | g)")
    [effects] = model.effects
    few = np.random.default_rng(1).normal(size=(2, effects.levels, 4)) * [[[1]], [[1e6]]]
    assert block_for(model.layout, effects, few, 100_000).dtype == precision


def test_it_is_in_doubt_when_a_fold_has_no_row_for_a_coefficient():
    model = model_of(columns(), "y ~ 0 + factor(k) + (1 | g)", priors={"slopes": "student_t(3, 0, 5)"})
    fold = replace(model, rows=model.rows.take(np.flatnonzero(columns()["k"] > 0)))
    with pytest.raises(InDoubt, match="do not determine"):
        exact_fit(Collapsed.of(fold), SAMPLING)


def test_a_chain_that_sticks_is_noticed():
    draws = np.random.default_rng(9).normal(size=(2, 4, 1000))
    assert Mixing.of(draws).is_good
    draws[1, 2, 300:340] = 2.5
    with pytest.raises(InDoubt, match="40 draws"):
        Mixing.of(draws).check()


def test_a_large_job_comes_here_and_goes_to_nuts_if_the_likelihood_is_not_as_read(monkeypatch):
    rng, g = np.random.default_rng(10), np.arange(1800) // 3
    model = model_of({"g": g, "y": rng.normal(size=600)[g] + rng.normal(size=len(g))}, "y ~ 1 + (1 | g)")
    few = replace(SAMPLING, chains=1, draws=20)
    assert fit_model(model, few).attempts[-1].method == Collapsed.method
    monkeypatch.setattr(Squares, "count", 900.0)
    last = fit_model(model, few).attempts[-1]
    assert last.method == "NUTS" and "does not match" in last.took_over


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + (1 | g)", "student"),
        ("y | se(size) ~ x + (1 | g)", "gaussian"),
        ("y | trunc(lb = -20) ~ x + (1 | g)", "gaussian"),
        ("y ~ mo(k) + (1 | g)", "gaussian"),
        ("y ~ me(x, size) + (1 | g)", "gaussian"),
        ("y ~ gp(z) + (1 | g)", "gaussian"),
        ("y ~ x + ar(turn, gr = room) + (1 | g)", "gaussian"),
        (["y ~ x + (1 | g)", "sigma ~ x"], "gaussian"),
    ],
)
def test_it_declines_what_is_not_least_squares(formula, family):
    model = model_of(columns(), formula, family)
    assert Collapsed.of(model) is None and Shrunk.of(model) is None


def test_small_jobs_stay_with_nuts_and_wide_shrunk_ones_do_not():
    assert sampler_for(model_of(columns(), "y ~ x + (z | g)"), SAMPLING) is None
    shrunk = model_of(wide(60, 100), "y ~ .", priors={"slopes": "horseshoe()"})
    assert isinstance(sampler_for(shrunk, SAMPLING), Shrunk)
