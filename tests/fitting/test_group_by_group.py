"""The sampler for group effects, held against Stan's density, quadrature and NUTS."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from bayescli.engines.embedded import Embedded
from bayescli.fitting.convergence import effective_size
from bayescli.fitting.exact.base import Chains, InDoubt
from bayescli.fitting.exact.catalog.groups import GroupByGroup
from bayescli.fitting.exact.choice import exact_fit
from bayescli.fitting.exact.groups import checks, pool, warmup
from bayescli.fitting.exact.groups.kernel import Batch
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.proposal import Scales, SplitT
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.fitting.exact.groups.slices import Slices
from bayescli.fitting.exact.groups.translations import translations_of
from bayescli.fitting.exact.groups.warmup import WarmUp
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.sampling import fit_model
from bayescli.model import large_blocks
from bayescli.model.fitted import NUTS
from bayescli.model.program import plain_program
from bayescli.spec.records import Sampling
from components.examples import build
from modelling import model_of

RISING = {"prior": "normal(0, 1)", "lower": 0}
MODELS = {
    "a slope whose sd is 0": ("won ~ x + (x | g)", "bernoulli"),
    "groups of all zeros": ("hits | trials(n) ~ skewed + (1 | g)", "binomial", {"skewed": "normal(0, 0.05)"}),
    "nested and crossed": ("count ~ z + (1 | school/g) + (1 | item)", "poisson", {"z": RISING}),
    "a rate for each item": ("won ~ x + (1 + hard | g) + (1 | item)", "bernoulli"),
}


@cache
def columns(rows=600):
    rng = np.random.default_rng(3)
    (x, z), item = rng.normal(size=(2, rows)), rng.integers(12, size=rows)
    g = rng.choice(30, rows, p=rng.dirichlet(np.full(30, 2.0)))
    own, of_item, of_school = rng.normal(size=30)[g], rng.normal(size=12)[item], rng.normal(size=10)[g // 3]
    return {
        "x": x, "z": z, "skewed": np.exp(x), "g": g, "school": g // 3, "item": item, "hard": item % 2,
        "n": np.full(rows, 3), "hits": rng.binomial(3, special.expit(-4 + 2.5 * own)),
        "won": 1 * (0.5 * x + own + rng.logistic(size=rows) > 0),
        "count": rng.poisson(np.exp(0.6 * own + 0.5 * of_item + of_school)),
    }  # fmt: skip


@cache
def model_named(name):
    return model_of(columns(), *MODELS[name]) if name in MODELS else build(name)


def scattered(model, precision=np.float64):
    """Four chains, anywhere."""
    rng, parameters = np.random.default_rng(1), MainParameters(model)
    centre = parameters.position(model.start)
    mains = Mains.at(parameters, centre + 0.1 * rng.normal(size=(4, len(centre))))
    effects = [0.3 * rng.normal(size=(4, each.width, each.levels)) for each in model.effects]
    return Batch(GroupedRows(model, precision), mains, effects, rng)


@pytest.fixture(scope="module")
def warm():
    wanted = Chains(4, 100, np.random.default_rng(1), 1, lambda _: None)
    with np.errstate(all="ignore"):
        warm_up = WarmUp(model_named("nested and crossed"), wanted)
        return warm_up, *warm_up.run()


@pytest.mark.parametrize(
    "name",
    [
        *MODELS,
        "frailty",
        "two ordinal outcomes",
        "three columns",
        "tied",
        "categorical",
        "merged rows",
        "hurdle",
    ],
)
def test_its_density_is_that_of_the_stan_program(name):
    model = model_named(name)
    batch, plain = scattered(model), Embedded(plain_program(model))
    heights = []
    for chain in range(4):
        values = {key: own[chain] for key, own in batch.mains.variables.items() if key in plain.program.start}
        for n, (each, effects) in enumerate(zip(model.effects, batch.effects, strict=True)):
            values[each.key("z")] = np.squeeze((batch.mains["inverse", n][chain] @ effects[chain]).T)
        heights.append(plain.density(plain.unconstrain(values))[0])
    assert np.ptp(heights) > 0.1
    assert np.ptp(batch.log_posterior() - heights) < 1e-7


@pytest.mark.parametrize(("name", "count"), [("nested and crossed", 3), ("a rate for each item", 1)])
def test_translations_move_effects_and_no_row(name, count):
    batch, translations = scattered(model := model_named(name)), list(translations_of(model))
    before, rows = [each.copy() for each in batch.effects], GroupedRows(model, np.float64)
    for translation in translations:
        translation.draw(batch.mains, batch.effects, batch.rng)
    assert len(translations) >= count
    assert all((old != new).any() for old, new in zip(before, batch.effects, strict=True))
    np.testing.assert_allclose(rows.cells(rows.given(batch.mains), batch.effects), batch.cells, atol=1e-10)


def test_effects_follow_the_main_parameters_with_the_right_jacobian(warm):
    _, kernel, chains = warm
    mains, effects = chains.state
    deviates, height = kernel.guide.standardised(mains, effects)
    placed, again = kernel.guide.placed(mains, deviates)
    np.testing.assert_allclose(np.concatenate(placed, axis=2), np.concatenate(effects, axis=2), atol=1e-10)
    np.testing.assert_allclose(again, height)
    # The map is linear in the deviates, so unit steps give its matrix.
    sizes = [each.shape[2] for each in effects]
    steps = dict(
        enumerate(np.split(np.eye(sum(sizes) + 1, sum(sizes), -1)[:, None], np.cumsum(sizes)[:-1], 2))
    )
    for chain in range(4):
        moved = np.concatenate(kernel.guide.placed(mains.take([chain] * (sum(sizes) + 1)), steps)[0], axis=2)
        log_jacobian = np.linalg.slogdet(moved[1:, 0] - moved[0])[1]
        sds = (mains["root", n][chain, 0, 0] for n in range(3))
        prior = sum(stats.norm.logpdf(u[chain], 0, sd).sum() for u, sd in zip(effects, sds, strict=True))
        wanted = mains["log density"][chain] + prior + log_jacobian + sum(sizes) * np.log(2 * np.pi) / 2
        assert height[chain] == pytest.approx(wanted)


def test_mirrored_scales_have_the_density_that_they_are_drawn_from():
    innovations = SplitT(np.array([1.0, 0.6]), np.array([1.5, 1.2]), np.array([5.0, 7.0]))
    root = np.array([[0.6, 0], [-0.4, 0.5]])
    scales = Scales(np.array([0.3, -1]), np.array([True, True]), np.array([0.4, 0.3]), root, innovations)
    drawn = scales.placed(innovations.draw(200_000, np.random.default_rng(1)))
    line = np.arange(-12, 12, 0.05) + 0.025
    grid = np.reshape(np.meshgrid(line, line), (2, -1)).T
    masses = special.softmax(scales.log_density(grid))
    for corner in ([-2, 5], [5, -3], [0, -1], [2, 0], [-1, -2]):
        expected = masses[(grid < corner).all(axis=1)].sum()
        assert (drawn < corner).all(axis=1).mean() == pytest.approx(
            expected, abs=4 * (expected / 200_000) ** 0.5
        )


def errors(share, draws):
    """The variance of the share of each line's draws that lie below its quantile."""
    return (
        share * (1 - share) / np.nan_to_num(effective_size(1.0 * draws.reshape(len(draws), 4, -1)), nan=4000)
    )


@pytest.mark.slow
def test_pairs_of_rows_give_the_sd_that_quadrature_gives():
    """Of 400 pairs, 110 have no success, 180 have one and 110 have two: the sd may well be 0."""
    y = np.repeat([[0, 0], [0, 1], [1, 1]], counts := [110, 180, 110], axis=0).ravel()
    priors = {"Intercept": "normal(0, 1)", "sd": "exponential(1)"}
    model = model_of({"y": y, "g": np.arange(800) // 2}, "y ~ 1 + (1 | g)", "bernoulli", priors)
    (nodes, weights), b, sd = (
        special.roots_hermitenorm(40),
        np.linspace(-0.5, 0.5, 61),
        np.arange(0.001, 2.5, 0.002),
    )
    p = special.expit(b[:, None, None] + sd[:, None] * nodes)
    heights = sum(n * np.log((p**k * (1 - p) ** (2 - k)) @ weights) for k, n in enumerate(counts))
    below = special.softmax(heights - sd - b[:, None] ** 2 / 2).sum(axis=0).cumsum()
    drawn = exact_fit(GroupByGroup.of(model), Sampling()).posterior.blocks["sd_1"]
    for share in (0.01, 0.1, 0.5, 0.9, 0.99):
        is_below = drawn < np.interp(share, below, sd + 0.001)
        assert abs(is_below.mean() - share) < 4 * errors(share, is_below)[0] ** 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a slope whose sd is 0", "groups of all zeros", "nested and crossed"])
def test_it_agrees_with_nuts_out_to_the_tails(name, monkeypatch):
    # On so few rows it would sooner hand over than thin much, so it gets the budget of a large job.
    monkeypatch.setattr(warmup, "_FEWEST_PASSES", warmup._MOST_PASSES)
    model = model_named(name)
    fits = exact_fit(GroupByGroup.of(model), Sampling()), fit_model(model, Sampling(method="nuts"))
    ours, theirs = (np.vstack(list(fit.posterior.blocks.values())) for fit in fits)
    for share in (0.01, 0.5, 0.99):
        cut = np.quantile(np.hstack([ours, theirs]), share, axis=1)[:, None]
        gaps = (ours < cut).mean(axis=1) - (theirs < cut).mean(axis=1)
        assert np.abs(gaps / np.sqrt(errors(share, ours < cut) + errors(share, theirs < cut))).max() < 4.2


def test_threads_do_not_change_the_draws(warm, monkeypatch):
    warm_up, kernel, chains = warm
    monkeypatch.setattr(pool, "_MANY_ROWS", 0)
    one, two = (pool.Pool(warm_up.rows, *chains.state, 5, np.random.default_rng(1), n) for n in (1, 2))
    np.testing.assert_array_equal(positions := one.run(kernel, 10), two.run(kernel, 10))
    assert len(np.unique(positions[-1], axis=0)) == 5


def test_a_proposal_that_misses_a_tail_is_caught(warm):
    warm_up, kernel, chains = warm
    slices = Slices(kernel.parameters, warm_up.rows, kernel.guide, *chains.state)
    checks.check_tails(kernel.proposal, slices)
    scales = kernel.proposal.scales
    short = replace(scales, innovations=replace(scales.innovations, right=scales.innovations.right / 4))
    with pytest.raises(InDoubt, match="tail"):
        checks.check_tails(replace(kernel.proposal, scales=short), slices)


def test_a_chain_that_stands_still_is_caught():
    batch = scattered(model_named("groups of all zeros"))
    for step in range(200):
        for tally in batch.tallies:
            tally.add(np.array([True, step < 150]))
        assert checks.stood_still([batch], step + 1) == (step >= 190)


def test_an_impossible_proposal_has_no_density():
    model = model_named("a slope whose sd is 0")
    centre = (parameters := MainParameters(model)).position(model.start)
    with np.errstate(all="ignore"):
        heights = Mains.at(parameters, centre + np.outer([0, 900, -900], np.ones(len(centre))))["log density"]
    assert np.isfinite(heights[0])
    assert (heights[1:] < -1000).all()


@pytest.mark.parametrize(("size", "is_safe"), [(1, True), (1_000_000, False)])
def test_single_precision_is_given_up_for_large_counts(size, is_safe):
    model = model_of(columns() | {"count": size * columns()["count"]}, "count ~ x + (1 | g)", "poisson")
    batch, rows = scattered(model), (GroupedRows(model, each) for each in (np.float32, np.float64))
    assert checks.rounds_safely(*rows, batch.mains, batch.effects) == is_safe


def test_nuts_takes_over_where_a_prior_is_at_odds_with_the_data(monkeypatch):
    monkeypatch.setattr(GroupByGroup, "pays", True)
    model = model_of(columns(), "count ~ x + (1 | g)", "poisson", {"Intercept": "student_t(3, 6, 0.1)"})
    last = fit_model(model, Sampling(draws=50, chains=2)).attempts[-1]
    assert last.method == NUTS
    assert "the prior of Intercept is at odds with the data" in last.took_over


def test_a_very_narrow_prior_does_not_hide_that_the_data_are_at_odds_with_it():
    model = model_of(columns(), "won ~ x + (1 | g)", "bernoulli", {"x": "student_t(3, 0, 0.00001)"})
    with pytest.raises(InDoubt, match="the prior of x is at odds"):
        exact_fit(GroupByGroup.of(model), Sampling(draws=50))


def test_many_correlated_effects_are_kept_in_single_precision(monkeypatch):
    monkeypatch.setattr(large_blocks, "_MOST_IN_DOUBLE", 100)
    fit = exact_fit(GroupByGroup.of(model_named("a slope whose sd is 0")), Sampling(draws=20))
    assert fit.posterior.blocks["r_1"].dtype == np.float32


@pytest.mark.parametrize(
    "example",
    [
        ("x ~ z + (1 | g)", "gaussian"),
        ("x ~ z + (1 | g)", "student"),
        ("won ~ x", "bernoulli"),
        ("won ~ s(x) + (1 | g)", "bernoulli"),
        ("won ~ mo(item) + (1 | g)", "bernoulli"),
        ("won ~ 0 + (1 | g)", "bernoulli", {"sd": "constant(1)"}),
        (["won ~ a * x", "a ~ 1 + (1 | g)"], "bernoulli", {"a": "normal(0, 1)"}),
    ],
)
def test_it_declines_what_is_for_others_or_may_have_several_modes(example):
    assert GroupByGroup.of(model_of(columns(), *example)) is None
