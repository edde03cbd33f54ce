"""Each family's density, distribution function, mean and draws, whole, truncated and censored."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayescli.model.likelihoods.independent import IndependentRows
from families.outcomes import (
    FAMILIES,
    LABELLED,
    TRIALS,
    learned,
    scipy_parts,
    some_outcomes,
    takes,
    typical_mu,
    values_of,
)

NUMERIC = [family for family in FAMILIES if family not in (*LABELLED, "von_mises", "cox")]
DRAWS = 4000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, right draws stray this far once in a million times.
STRAY = np.sqrt(np.log(2e6) / (2 * DRAWS * 8))


class Truth:
    def __init__(self, family, lb=-np.inf, ub=np.inf):
        self.atoms, self.rest = scipy_parts(family, typical_mu(family))
        self.share, self.discrete, self.lb, self.ub = (
            1 - sum(self.atoms.values()),
            hasattr(self.rest.dist, "pmf"),
            lb,
            ub,
        )
        self.before = self.whole_cdf(lb - 1e-12)
        self.mass = self.whole_cdf(ub) - self.before

    def whole_cdf(self, y):
        rest = self.rest.cdf(np.floor(y) if self.discrete else y)
        return self.share * rest + sum(p * (y >= atom) for atom, p in self.atoms.items())

    def cdf(self, y):
        return np.clip((self.whole_cdf(y) - self.before) / self.mass, 0, 1)

    def density(self, y):
        added = sum(p * (y == atom) for atom, p in self.atoms.items())
        rest = self.rest.pmf(y) if self.discrete else np.where(added, 0, self.rest.pdf(y))
        return (added + self.share * rest) / self.mass

    def mean(self):
        if self.discrete:
            counts = np.arange(max(self.lb, 0), min(self.ub, 199) + 1)
            return counts @ self.density(counts)
        ends = np.clip([self.lb, self.ub], *self.rest.support())
        inside = integrate.quad(lambda y: y * self.rest.pdf(y), *ends)[0]
        return (self.share * inside + self.atoms.get(1, 0)) / self.mass


def bounds_of(family):
    yield -np.inf, np.inf
    if takes(family, "trunc"):
        counts = "poisson" in family or "binomial" in family
        low, high, far = (1, 5, 8) if counts else (0.2, 0.7, 0.9) if "beta" in family else (0.6, 3.2, 5.5)
        yield from [(low, np.inf), (-np.inf, high), (low + counts, high), (0, high), (far, np.inf)]


def wrapped(family, *wrappers):
    parts = [*[f"trials({TRIALS})"] * takes(family, "trials"), *wrappers]
    return f"y | {' + '.join(parts)}" if parts else "y"


@pytest.mark.parametrize(("family", "lb", "ub"), [(f, *bounds) for f in NUMERIC for bounds in bounds_of(f)])
def test_distribution(family, lb, ub):
    truth, y = Truth(family, lb, ub), np.clip(some_outcomes(family), lb, ub)
    left = wrapped(family, *["trunc(lb, ub)"] * (lb > -np.inf or ub < np.inf))
    outcome, observed = learned(left, family, y=y, lb=[lb] * 8, ub=[ub] * 8)
    values = values_of(outcome, observed, typical_mu(family))
    np.testing.assert_allclose(
        IndependentRows(outcome).log_likelihood(observed, values)[0], np.log(truth.density(y)), 1e-8
    )
    np.testing.assert_allclose(outcome.mean(observed, values), np.full((1, 8), truth.mean()), 1e-6)
    points = np.array([-np.inf, -1, 0, 0.1, 0.3, 0.5, 0.93, 1, 1.7, 2, 3, 5, 5.7, 6.2, 8, 9, 12, np.inf])
    found = [outcome.cdf(observed, values, at)[0, 0] for at in points]
    np.testing.assert_allclose(found, truth.cdf(points), atol=1e-9)
    many = values_of(outcome, observed, typical_mu(family), DRAWS)
    draws = IndependentRows(outcome).draw(observed, many, np.random.default_rng(1), (DRAWS, 8)).ravel()
    assert draws.min() >= lb and draws.max() <= ub and outcome.family.support.holds(draws).all()
    np.testing.assert_allclose((draws[:, None] <= points).mean(axis=0), truth.cdf(points), atol=STRAY)


@pytest.mark.parametrize("family", [family for family in NUMERIC if takes(family, "cens")])
@pytest.mark.parametrize("truncated", [False, True])
def test_censoring(family, truncated):
    unit = 0.15 if family.endswith("beta") else 1
    y, y2, bounds = 2 * unit, 4 * unit, (unit, 5 * unit) if truncated else (-np.inf, np.inf)
    left = wrapped(family, "cens(c, y2)", *[f"trunc({unit}, {5 * unit})"] * truncated)
    outcome, observed = learned(
        left, family, y=[y] * 4, y2=[np.nan] * 3 + [y2], c=["none", "right", "left", "interval"]
    )
    truth = Truth(family, *bounds)
    wanted = [truth.density(y), 1 - truth.cdf(y), truth.cdf(y), truth.cdf(y2) - truth.cdf(y)]
    found = IndependentRows(outcome).log_likelihood(
        observed, values_of(outcome, observed, typical_mu(family))
    )
    np.testing.assert_allclose(found[0], np.log(wanted), 1e-8)


@pytest.mark.parametrize(
    ("wrapper", "sd"), [("se(s)", [0.5, 2]), ("se(s, sigma = TRUE)", np.hypot([0.5, 2], 0.8))]
)
def test_known_errors_and_weights(wrapper, sd):
    outcome, observed = learned(f"y | {wrapper} + weights(w)", "gaussian", y=[1, 3], s=[0.5, 2], w=[2, 0.5])
    values, truth = values_of(outcome, observed, 2), stats.norm(2, sd)
    np.testing.assert_allclose(
        IndependentRows(outcome).log_likelihood(observed, values)[0], truth.logpdf([1, 3]) * [2, 0.5]
    )
    np.testing.assert_allclose(outcome.cdf(observed, values, 2.5)[0], truth.cdf(2.5))


def test_truncation_far_in_a_tail():
    outcome, observed = learned("y | trunc(lb = 26)", "gaussian", y=[26.1] * 8)
    values, truth = values_of(outcome, observed, 2, DRAWS), stats.truncnorm(30, np.inf, 2, 0.8)
    np.testing.assert_allclose(outcome.mean(observed, values), truth.mean())
    draws = IndependentRows(outcome).draw(observed, values, np.random.default_rng(1), (DRAWS, 8))
    assert stats.kstest(draws.ravel(), truth.cdf).statistic < STRAY


@pytest.mark.parametrize(("mu", "kappa"), [(2.2, 2.5), (-3.0, 0.01), (3.1, 40), (0.3, 1e5)])
def test_angles(mu, kappa):
    y = np.array([-3.1, -1.5, 0, 0.298, 0.304, 2, 3, 3.14])
    outcome, observed = learned("y", "von_mises", y=y)
    values, truth = values_of(outcome, observed, mu, DRAWS, kappa=kappa), stats.vonmises(kappa, mu)
    found = IndependentRows(outcome).log_likelihood(observed, values)[0]
    np.testing.assert_allclose(found, truth.logpdf(y), 1e-8)
    below = [
        integrate.quad(truth.pdf, -np.pi, at, points=[min(at, mu - 0.02), min(at, mu + 0.02)])[0] for at in y
    ]
    one_draw = values_of(outcome, observed, mu, kappa=kappa)
    np.testing.assert_allclose(outcome.cdf(observed, one_draw, y)[0], below, atol=1e-8)
    draws = IndependentRows(outcome).draw(observed, values, np.random.default_rng(1), (DRAWS, 8)).ravel()
    assert np.abs(draws).max() <= np.pi
    np.testing.assert_allclose((draws[:, None] <= y).mean(axis=0), below, atol=STRAY)


@pytest.mark.parametrize(
    ("family", "changed", "y", "truth"),
    [
        ("exgaussian", {}, [-25, 300], stats.exponnorm(1.3 / 0.8, 0.9, 0.8)),
        ("exgaussian", {"beta": 1e-7}, [-1, 5], stats.norm(2.2, 0.8)),
        ("inverse_gaussian", {}, [0.002, 2000], stats.invgauss(2.2 / 1.7, 0, 1.7)),
        ("inverse_gaussian", {"shape": 1e4}, [1.5, 3], stats.invgauss(2.2e-4, 0, 1e4)),
    ],
)
def test_tails_that_overflow_as_usually_written(family, changed, y, truth):
    outcome, observed = learned("y | cens(c)", family, y=y * 2, c=[-1, 1, 0, 0])
    found = IndependentRows(outcome).log_likelihood(observed, values_of(outcome, observed, 2.2, **changed))
    np.testing.assert_allclose(found[0], [truth.logcdf(y[0]), truth.logsf(y[1]), *truth.logpdf(y)], 1e-6)


def test_a_hurdle_with_a_tiny_mean_gives_ones():
    outcome, observed = learned("y", "hurdle_poisson", y=[0, 1])
    values = values_of(outcome, observed, 1e-14, 100)
    assert set(
        IndependentRows(outcome).draw(observed, values, np.random.default_rng(1), (100, 2)).ravel()
    ) == {0, 1}
    np.testing.assert_allclose(outcome.mean(observed, values), 0.75)


LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l, "cauchit": stats.cauchy}
THRESHOLDS, MU = np.array([-0.7, 0.4, 1.3]), 0.5


def true_probabilities(family, link):
    below, passing = LATENT[link].cdf(THRESHOLDS - MU), LATENT[link].cdf(MU - THRESHOLDS)
    sizes = {
        "cumulative": np.diff([0, *below, 1]),
        "sratio": np.array([*below, 1]) * np.cumprod([1, *(1 - below)]),
        "cratio": np.array([*(1 - passing), 1]) * np.cumprod([1, *passing]),
        "acat": np.cumprod([1, *np.exp(MU - THRESHOLDS)]),
        "categorical": np.exp([0, *THRESHOLDS]),
    }[family]
    return sizes / sizes.sum()


@pytest.mark.parametrize(
    ("family", "link"),
    [(f, k) for f in LABELLED for k in LATENT if k == "logit" or f in ("cumulative", "sratio", "cratio")],
)
def test_categories(family, link):
    y, truth = some_outcomes(family), true_probabilities(family, link)
    outcome, observed = learned("y", f"{family}({link})", y=y)
    means = THRESHOLDS if family == "categorical" else [MU]
    linear = {key: np.full((DRAWS, 8), mean) for key, mean in zip(outcome.family.means, means, strict=True)}
    values = outcome.values(linear, {"threshold": np.broadcast_to(THRESHOLDS[:, None, None], (3, DRAWS, 1))})
    np.testing.assert_allclose(outcome.mean(observed, values)[0, :, 0], truth)
    np.testing.assert_allclose(
        IndependentRows(outcome).log_likelihood(observed, values)[0], np.log(truth[y.astype(int)])
    )
    np.testing.assert_allclose([outcome.cdf(observed, values, k)[0, 0] for k in range(4)], np.cumsum(truth))
    draws = (
        IndependentRows(outcome)
        .draw(observed, values, np.random.default_rng(1), (DRAWS, 8))
        .ravel()
        .astype(int)
    )
    np.testing.assert_allclose(np.cumsum(np.bincount(draws)) / draws.size, np.cumsum(truth), atol=STRAY)
    if outcome.family.ordered:
        start = outcome.family.thresholds_for(truth)
        np.testing.assert_allclose(start, THRESHOLDS - MU)


@pytest.mark.parametrize("link", LATENT)
def test_links_of_a_probability(link):
    outcome, observed = learned("y", f"bernoulli({link})", y=[1, 0])
    values = outcome.values({"mu": np.array([[0.7, 0.7], [-6, 3]])}, {})
    np.testing.assert_allclose(values["mu"], LATENT[link].cdf([[0.7, 0.7], [-6, 3]]))
    wanted = [LATENT[link].logcdf(-6), LATENT[link].logsf(3)]
    np.testing.assert_allclose(IndependentRows(outcome).log_likelihood(observed, values)[1], wanted)
