"""The sampler for many rows, held against quadrature, NUTS and the families' own densities."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.loo.psis import leave_one_out
from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.catalog.independence import Independence
from bayescli.fitting.exact.choice import exact_fit
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.exact.many_rows import rivals
from bayescli.fitting.exact.many_rows.interpolation import TOLERANCE, Interpolated
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.metropolis import Weights, visited
from bayescli.fitting.exact.many_rows.peak import Density
from bayescli.fitting.exact.many_rows.proposal import Proposal
from bayescli.fitting.exact.many_rows.rivals import unrivalled
from bayescli.fitting.sampling import fit_model, sample_model
from bayescli.model.fitted import NUTS
from bayescli.spec.records import Sampling
from components.examples import build
from modelling import model_of

SAMPLING = Sampling(seed=5)
SHARES = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
MODELS = {
    "rare events": ("rare ~ x + z", "bernoulli"),
    "near separation": ("sharp ~ x + z", "bernoulli"),
    "a label without events": ("won ~ x + skewed + label", "bernoulli"),
    "against a bound": ("won ~ x + z", "bernoulli", {"z": {"prior": "normal(0, 1)", "lower": 0}}),
    "a tight prior": ("count ~ x + offset(z / 3)", "negbinomial", {"x": "normal(0, 0.02)"}),
    "censored": ("time | cens(censored) + weights(w) ~ x", "weibull"),
    "ordinal": ("grade ~ x + z", "cumulative"),
    "skewed": ("leaning ~ x + z", "skew_normal"),
    "two formulas": (["y ~ x + mo(dose)", "sigma ~ z"], "gaussian"),
    "many labels": ("won ~ x + site", "bernoulli"),
    "two lines": ("either ~ x", "student"),
}


@cache
def columns(rows=1500):
    rng = np.random.default_rng(3)
    x, z, noise = rng.normal(size=(3, rows))
    signal, logistic, dose = 0.5 * x - 0.3 * z, rng.logistic(size=rows), rng.integers(4, size=rows)
    is_few, time = np.arange(rows) < 8, rng.weibull(1.5, rows) * np.exp(signal)
    return {
        "x": x, "z": z, "dose": dose, "skewed": np.exp(1.5 * noise), "w": rng.uniform(0.5, 2, rows),
        "label": np.where(is_few, "few", rng.choice(["a", "b"], rows)),
        "site": [f"s{n}" for n in rng.integers(40, size=rows)],
        "won": 1 * ((signal + logistic > 0) & ~is_few),
        "rare": 1 * (signal + logistic > np.sort(signal + logistic)[-11]),
        "sharp": 1 * (25 * x + logistic > 0),
        "count": rng.negative_binomial(2, 2 / (2 + np.exp(1 + signal))),
        "time": np.minimum(time, 1.5), "censored": 1 * (time > 1.5),
        "grade": 1 + np.searchsorted([-1, 0, 1.5], signal + logistic),
        "leaning": signal + np.abs(noise) + 0.4 * rng.normal(size=rows),
        "y": signal + dose + noise * np.exp(z / 4),
        "either": np.where(logistic > 0, 3 * x, -3 * x) + 0.2 * noise,
    }  # fmt: skip


@cache
def model_named(name, rows=1500):
    used = {
        column: values
        for column, values in columns(rows).items()
        if re.search(rf"\b{column}\b", str(MODELS[name][0]))
    }
    return model_of(used, *MODELS[name])


def drawn(model, threads=1):
    return exact_fit(Independence.of(model), SAMPLING, threads=threads)


@cache
def both_fits(name):
    return drawn(model := model_named(name)), sample_model(model, SAMPLING, None, 1).fit


@pytest.fixture(scope="module")
def density_of():
    with ThreadPoolExecutor(1) as pool:
        yield lambda model: Density(MainParameters(model), RowSum.of(model, pool))


def own_totals(density, positions):
    model = density.main.model
    return np.array([model.log_likelihood(model.centred, density.point(each)).sum() for each in positions])


def test_three_events_have_the_posterior_that_quadrature_gives():
    model = model_of({"y": 1 * (np.arange(5000) < 3)}, "y ~ 1", "bernoulli", {"Intercept": "cauchy(0, 2)"})
    grid = np.linspace(-25, -3, 20001)
    masses = stats.binom.pmf(3, 5000, 1 / (1 + np.exp(-grid))) * stats.cauchy.pdf(grid, 0, 2)
    quantiles = np.interp(SHARES, np.cumsum(masses) / masses.sum(), grid)
    fit = drawn(model)
    found = (fit.posterior.parameters["Intercept"] < quantiles[:, None]).mean(axis=1)
    assert (np.abs(found - SHARES) < 4 * np.sqrt(SHARES * (1 - SHARES) / fit.convergence.ess_tail[0])).all()


@pytest.mark.parametrize("name", list(MODELS)[:8])
def test_its_draws_are_those_of_nuts_even_in_the_tails(name):
    fit, referee = both_fits(name)
    assert not fit.problems and not referee.problems
    variances = 1 / fit.convergence.ess_tail + 1 / referee.convergence.ess_tail
    for (parameter, own), variance in zip(fit.posterior.parameters.items(), variances, strict=True):
        theirs = referee.posterior.parameters[parameter]
        cuts = np.quantile(np.append(own, theirs), SHARES)[:, None]
        gaps = (own < cuts).mean(axis=1) - (theirs < cuts).mean(axis=1)
        assert (np.abs(gaps) < 4 * np.sqrt(SHARES * (1 - SHARES) * variance)).all(), parameter


def test_repeated_draws_leave_rows_out_as_distinct_ones_do():
    model = model_named("rare events")
    posterior, referee = (fit.posterior for fit in both_fits("rare events"))
    assert len(np.unique(posterior.sampler["lp__"])) < 0.95 * posterior.draws
    own, theirs = (
        leave_one_out(model.log_likelihood(model.rows.take(slice(500)), each.blocks).T)
        for each in (posterior, referee)
    )
    assert own.pareto_k.max() < 0.7
    assert own.elpd == pytest.approx(theirs.elpd, abs=0.06)


@pytest.mark.parametrize(
    "name",
    [
        "specific effects by item", "ratings and times", "rescor with gaps", "Student rescor", "dirichlet",
        "two wholes and an outcome", "merged weighted rows", "added rates", "cox", "zero_one_inflated_beta",
    ],
)  # fmt: skip
def test_it_reads_any_model_without_effects(name, density_of):
    density = density_of(Independence.of(build(name)).model)
    start = density.main.position(density.main.model.start)
    positions = start + 0.01 * np.random.default_rng(1).normal(size=(3, len(start)))
    found = density.likelihood.total(density.scored(positions).coefficients)
    assert found == pytest.approx(own_totals(density, positions), abs=1e-9)


def interpolated(density, count):
    rng = np.random.default_rng(1)
    peak = density.peak(rng)
    positions = peak.position + rng.normal(size=(count, len(peak.position))) @ peak.root.T
    return Interpolated(density.likelihood, peak, 4000, rng), positions


@pytest.mark.parametrize("name", ["a label without events", "ordinal", "two formulas", "many labels"])
def test_the_interpolated_likelihood_is_the_familys_own(name, density_of):
    density = density_of(model_named(name, 6000))
    quick, positions = interpolated(density, 40)
    assert len(quick.in_full) < 100
    found = quick.total(density.scored(positions).coefficients)
    assert found == pytest.approx(own_totals(density, positions), abs=TOLERANCE)


def test_points_beyond_the_interpolations_reach_are_scored_in_full(density_of):
    density = density_of(model_named("near separation"))
    quick, positions = interpolated(density, 400)
    positions[::5] += 4 * (positions[::5] - positions.mean(axis=0))
    coefficients = density.scored(positions).coefficients
    exact = density.likelihood.total(coefficients)
    assert (np.abs(quick.total(coefficients) - exact) > TOLERANCE).sum() > 10
    assert quick.checked_total(coefficients, -exact) == pytest.approx(exact, abs=TOLERANCE)


def test_a_chain_corrects_its_proposals_and_mixes_as_their_weights_foretell():
    rng = np.random.default_rng(1)
    proposals = 2 * rng.normal(size=100_000)
    log_weights = stats.norm.logpdf(proposals, 1) - stats.norm.logpdf(proposals, 0, 2)
    places, weights = visited(log_weights.reshape(4, -1), rng), Weights.of(log_weights)
    assert np.quantile(proposals[places], SHARES) == pytest.approx(stats.norm.ppf(SHARES, 1), abs=0.05)
    assert (np.diff(places) == 0).mean() == pytest.approx(weights.shares @ weights.staying, abs=0.01)


def test_a_tail_heavier_than_the_proposals_is_noticed(density_of):
    density = density_of(model_named("a label without events"))
    fitted = Proposal.around(density.peak(np.random.default_rng(1)), density.heights)
    fitted.check_tails(density.heights)
    normal = np.broadcast_to(np.linspace(-4.5, 4.5, fitted.distances.shape[1]), fitted.distances.shape)
    with pytest.raises(InDoubt, match="heavier tail"):
        replace(fitted, distances=normal).check_tails(density.heights)


def test_the_record_says_how_many_steps_a_draw_took():
    """A short run takes several, so that its draws are all but independent."""
    fit = exact_fit(Independence.of(model_named("a label without events")), replace(SAMPLING, draws=100))
    assert fit.attempts[-1].thin > 1


def test_nuts_takes_over_where_there_are_two_modes():
    last = fit_model(model_named("two lines"), replace(SAMPLING, draws=200), threads=1).attempts[-1]
    assert last.method == NUTS and "more than one mode" in last.took_over
    assert "separate modes" in last.problems[0].finding


@pytest.mark.parametrize("seed", range(4))
def test_the_search_for_other_modes_does_not_depend_on_luck(seed, density_of):
    density, rng = density_of(model_named("two lines")), np.random.default_rng(seed)
    with pytest.raises(InDoubt, match="more than one mode"):
        unrivalled(density, density.peak(rng), rng)


def test_the_modes_of_a_rare_label_are_found_though_the_few_rows_lack_it(density_of, monkeypatch):
    monkeypatch.setattr(rivals, "_MOST_ROWS", 50)
    rng, rare = np.random.default_rng(1), 1 * (np.arange(3000) < 2)
    y = np.append([-45, 55], rng.normal(size=2998))
    density = density_of(model_of({"y": y, "rare": rare}, "y ~ rare", "student", {"rare": "normal(0, 100)"}))
    monkeypatch.setattr(rivals, "_climbs", lambda *_: ())
    with pytest.raises(InDoubt, match="more than one mode"):
        unrivalled(density, density.peak(rng), rng)


def test_threads_never_change_the_draws():
    one, three = (drawn(model_named("ordinal", 6000), threads).posterior for threads in (1, 3))
    assert np.array_equal(one.blocks["b"], three.blocks["b"])


@pytest.mark.parametrize(
    "model",
    [
        ("y ~ x",),
        ("mvbind(y, z) ~ x + mo(dose)",),
        ("won ~ x + (1 | site)", "bernoulli"),
        ("won ~ x + z", "bernoulli", {"slopes": "horseshoe()"}),
        ("y ~ x", "mixture(gaussian, gaussian)"),
    ],
)
def test_it_declines_what_it_cannot_vouch_for(model):
    assert Independence.of(model_of(columns(), *model)) is None


def test_it_pays_only_for_many_distinct_rows():
    assert Independence(model_named("many labels", 6000)).pays
    assert not Independence(model_named("rare events")).pays
    assert not Independence(model_of(columns(6000), "won ~ label", "bernoulli")).pays
