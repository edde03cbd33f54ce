"""Simulated studies of any size for the checks of a model: right models, and wrong ones with their fault."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal, stats
from scipy.special import expit, softmax

Columns = dict[str, Any]


class Study:
    """Three predictors, of which `z` goes with `x`, and a straight predictor `eta` of them."""

    def __init__(self, rng: np.random.Generator, rows: int) -> None:
        self.rng, self.rows = rng, rows
        self.x = rng.normal(size=rows).round(2)
        self.z = 1 * (rng.random(rows) < expit(self.x))
        self.arm = rng.integers(3, size=rows)
        self.eta = 0.5 * self.x - 0.4 * self.z + 0.3 * (self.arm == 1)
        self.mean, self.share = np.exp(1 + self.eta), expit(self.eta)

    @property
    def predictors(self) -> Columns:
        return {"x": self.x, "z": self.z, "arm": np.array(["a", "b", "c"])[self.arm]}

    def noise(self) -> Any:
        return self.rng.normal(size=self.rows)

    def chance(self, share: Any) -> Any:
        return self.rng.random(self.rows) < share

    def counts(self, shape: float = 0, positive: bool = False) -> Any:
        own = stats.nbinom(shape, shape / (shape + self.mean)) if shape else stats.poisson(self.mean)
        return own.ppf(self.rng.uniform(own.cdf(0) * positive, 1, self.rows)).astype(int)

    def shares(self) -> Any:
        return self.rng.beta(8 * self.share, 8 * (1 - self.share)).clip(1e-9, 1 - 1e-9)

    def gamma(self, shape: float = 2) -> Any:
        return self.rng.gamma(shape, self.mean / shape)

    def with_zeros(self, y: Any) -> Any:
        return y * self.chance(0.7)

    def category(self, scores: list[Any]) -> Any:
        return 1 + np.argmax([score + self.rng.gumbel(size=self.rows) for score in scores], axis=0)

    def stage(self) -> Any:
        return 1 + np.cumprod([self.chance(expit(self.eta + 0.8)) for _ in range(3)], axis=0).sum(axis=0)

    def rating(self, spread: Any = 1) -> Any:
        return 1 + np.searchsorted(
            [-1.5, -0.5, 0.5, 1.5], self.eta + spread * self.rng.logistic(size=self.rows)
        )

    def parts(self, draw: Callable[[Any], Any]) -> Columns:
        return dict(zip("abc", draw(softmax(np.outer(self.eta, [0, 1, -1]), axis=1)).T, strict=True))

    def censored(self, times: Any) -> Columns:
        limits = self.rng.exponential(2 * np.median(times), self.rows)
        return {"y": np.minimum(times, limits), "c": 1 * (times > limits)}

    def groups(self, size: int) -> tuple[Any, Any]:
        g = np.arange(self.rows) // size
        return g, self.noise()[g]

    def dated(self, y: Callable[[Any], Any], series: int = 1) -> Columns:
        """`y` is given each row's step. Tables with too many days for the calendar count hours."""
        store, step = np.divmod(np.arange(self.rows), self.rows // series)
        dates = np.datetime64("2020-01-01", "h") + step * (24 if step.max() < 10_000 else 1)
        return {"day": dates, "store": store, "y": self.eta + y(step)}

    def series(self, slope: float = 0.6, count: int = 1) -> Any:
        shocks = self.noise().reshape(count, -1)
        shocks[:, 0] /= np.sqrt(1 - slope**2)
        return signal.lfilter([1], [1, -slope], shocks).ravel()


@dataclass(frozen=True)
class Design:
    """`simulate` gives the outcome `y`, or several columns. A wrong model has the check that should fail."""

    simulate: Callable[[Study], Any]
    family: str = "gaussian"
    formula: str | list[str] = "y ~ x + z + arm"
    fault: tuple[str, str] | None = None


def _wrapped(angles: Any) -> Any:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _dirichlet(s: Study) -> Columns:
    return s.parts(lambda p: (sizes := s.rng.gamma(20 * p).clip(1e-9)) / sizes.sum(axis=1, keepdims=True))


def _truncated(s: Study) -> Any:
    return stats.truncnorm.rvs(-0.5 - s.eta, np.inf, s.eta, random_state=s.rng)


def _grouped(s: Study, size: int, outcome: Callable[[Any], Any]) -> Columns:
    g, effect = s.groups(size)
    return {"g": g, "y": outcome(s.eta + effect)}


def _measured(s: Study) -> Columns:
    true = s.noise()
    return {"m": true + 0.5 * s.noise(), "e": np.full(s.rows, 0.5), "y": s.eta + true + 0.7 * s.noise()}


def _paired(s: Study) -> Columns:
    shared = s.noise()
    return {"y": s.eta + shared + s.noise(), "v": shared - s.eta + s.noise()}


def _entering_late(s: Study) -> Columns:
    entry = s.rng.uniform(0, 2, s.rows)
    found = s.censored((entry**1.5 + s.gamma(1)) ** (1 / 1.5) - entry)
    return found | {"y": found["y"] + entry, "entry": entry, "w": s.rng.integers(1, 6, s.rows)}


def _fading(s: Study) -> Columns:
    """The hazard ratio of x is exp(1.5) at first, and 1 after the time 0.5."""
    early = s.rng.exponential(np.exp(-1.5 * s.x))
    return s.censored(np.where(early < 0.5, early, 0.5 + s.rng.exponential(size=s.rows)))


def _stores(s: Study) -> int:
    return 5 if s.rows < 1000 else 100


_ALL = "x + z + arm"
_TRIALS, _CENSORED, _PARTS = f"y | trials(12) ~ {_ALL}", f"y | cens(c) ~ {_ALL}", f"cbind(a, b, c) ~ {_ALL}"
_DATED, _GROUPED = f"y ~ {_ALL} + day", f"y ~ {_ALL} + (1 | g)"

FAMILIES = {
    "gaussian": Design(lambda s: s.eta + s.noise()),
    "student": Design(lambda s: s.eta + s.rng.standard_t(4, s.rows)),
    "skew_normal": Design(lambda s: s.eta + stats.skewnorm.rvs(4, size=s.rows, random_state=s.rng)),
    "exgaussian": Design(lambda s: s.eta + s.noise() + s.rng.exponential(1.5, s.rows)),
    "asym_laplace": Design(lambda s: s.eta + np.array([2, -1]) @ s.rng.exponential(size=(2, s.rows))),
    "von_mises": Design(lambda s: _wrapped(2 * np.arctan(s.eta) + s.rng.vonmises(0, 3, s.rows))),
    "lognormal": Design(lambda s: np.exp(s.eta + 0.6 * s.noise())),
    "shifted_lognormal": Design(lambda s: 0.5 + np.exp(s.eta + 0.6 * s.noise())),
    "gamma": Design(Study.gamma),
    "exponential": Design(lambda s: s.gamma(1)),
    "weibull": Design(lambda s: s.mean * s.rng.weibull(1.5, s.rows)),
    "inverse_gaussian": Design(lambda s: s.rng.wald(s.mean, 6)),
    "cox": Design(lambda s: s.censored(s.mean * s.rng.weibull(1.5, s.rows)), formula=_CENSORED),
    "beta": Design(Study.shares),
    "bernoulli": Design(lambda s: 1 * s.chance(s.share)),
    "binomial": Design(lambda s: s.rng.binomial(12, s.share), formula=_TRIALS),
    "beta_binomial": Design(lambda s: s.rng.binomial(12, s.shares()), formula=_TRIALS),
    "poisson": Design(Study.counts),
    "negbinomial": Design(lambda s: s.counts(2)),
    "zero_inflated_poisson": Design(lambda s: s.with_zeros(s.counts())),
    "zero_inflated_negbinomial": Design(lambda s: s.with_zeros(s.counts(2))),
    "zero_inflated_binomial": Design(lambda s: s.with_zeros(s.rng.binomial(12, s.share)), formula=_TRIALS),
    "zero_inflated_beta": Design(lambda s: s.with_zeros(s.shares())),
    "zero_one_inflated_beta": Design(lambda s: np.where(s.chance(0.3), s.chance(0.4), s.shares())),
    "hurdle_poisson": Design(lambda s: s.with_zeros(s.counts(positive=True))),
    "hurdle_negbinomial": Design(lambda s: s.with_zeros(s.counts(2, positive=True))),
    "hurdle_gamma": Design(lambda s: s.with_zeros(s.gamma())),
    "hurdle_lognormal": Design(lambda s: s.with_zeros(np.exp(s.eta + 0.6 * s.noise()))),
    "cumulative": Design(Study.rating),
    "sratio": Design(Study.stage),
    "cratio": Design(Study.stage),
    "acat": Design(lambda s: s.category([k * s.eta for k in range(4)])),
    "categorical": Design(lambda s: s.category([0, s.eta, -s.x / 2])),
    "multinomial": Design(lambda s: s.parts(lambda p: s.rng.multinomial(10, p)), formula=_PARTS),
    "dirichlet": Design(_dirichlet, formula=_PARTS),
}
RIGHT = {name: Design(each.simulate, name, each.formula) for name, each in FAMILIES.items()} | {
    "mixture": Design(lambda s: s.eta + s.noise() + 5 * s.chance(0.4), "mixture(gaussian, gaussian)"),
    "rare_events": Design(lambda s: 1 * s.chance(expit(s.eta - 2.5)), "bernoulli"),
    "nearly_separated": Design(lambda s: 1 * s.chance(expit(12 * s.eta)), "bernoulli"),
    "sparse_counts": Design(lambda s: s.rng.poisson(np.exp(3 * s.eta - 2)), "poisson"),
    "censored": Design(lambda s: s.censored(np.exp(s.eta + s.noise())), "lognormal", _CENSORED),
    "late_entry": Design(_entering_late, "cox", f"y | cens(c) + trunc(lb = entry) + weights(w) ~ {_ALL}"),
    "tied_events": Design(lambda s: {"y": np.ceil(s.gamma(1) * np.exp(s.eta) / 2)}, "cox"),
    "truncated": Design(_truncated, formula=f"y | trunc(lb = -0.5) ~ {_ALL}"),
    "weights": Design(
        lambda s: {"y": s.eta + s.noise(), "w": s.rng.integers(1, 6, s.rows)},
        formula=f"y | weights(w) ~ {_ALL}",
    ),
    "modelled_spread": Design(
        lambda s: s.eta + np.exp(s.x / 2) * s.noise(), formula=[f"y ~ {_ALL}", "sigma ~ x"]
    ),
    "smooth": Design(lambda s: s.eta + np.sin(2 * s.x) + s.noise(), formula="y ~ s(x) + z + arm"),
    "groups": Design(
        lambda s: _grouped(s, max(10, s.rows // 200), lambda m: m + s.noise()), formula=_GROUPED
    ),
    "dates": Design(lambda s: s.dated(lambda _: s.noise()), formula=_DATED),
    "panel": Design(lambda s: s.dated(lambda _: s.noise(), _stores(s)), formula=_DATED),
    "ar": Design(lambda s: s.dated(lambda _: s.series()), formula=f"{_DATED} + ar(day)"),
    "two_outcomes": Design(_paired, formula=f"mvbind(y, v) ~ {_ALL}"),
}
# These have a parameter for every row or two, so they take too long on large tables.
SMALL_ONLY = {
    "pairs": Design(lambda s: _grouped(s, 2, lambda m: m + 0.5 * s.noise()), formula=_GROUPED),
    "effect_for_each_row": Design(
        lambda s: _grouped(s, 1, lambda m: s.rng.poisson(np.exp(2 + m))), "poisson", _GROUPED
    ),
    "frailty": Design(lambda s: _grouped(s, 4, lambda m: s.rng.exponential(np.exp(m))), "cox", _GROUPED),
    "measurement_error": Design(_measured, formula=f"y ~ {_ALL} + me(m, e)"),
}

_SHAPE, _SPREAD, _FAMILY, _TIME = (
    ("shape", "x"),
    ("spread", "x"),
    ("distribution", "y"),
    ("autocorrelation", "day"),
)
WRONG = {
    "curve": Design(lambda s: s.eta + 0.5 * s.x**2 + s.noise(), fault=_SHAPE),
    "steep_curve": Design(lambda s: s.eta + 3 * s.x**2 + s.noise(), fault=_SHAPE),
    "curve_in_counts": Design(
        lambda s: s.rng.poisson(s.mean * np.exp(0.7 - 0.3 * s.x**2)), "poisson", fault=_SHAPE
    ),
    "curve_in_events": Design(lambda s: 1 * s.chance(expit(s.eta + s.x**2 - 1)), "bernoulli", fault=_SHAPE),
    "curve_in_hazards": Design(
        lambda s: s.censored(s.gamma(1) * np.exp(-0.6 * s.x**2)), "cox", _CENSORED, _SHAPE
    ),
    "weekly_cycle": Design(
        lambda s: s.dated(lambda t: 1.5 * (t % 7 > 4) + s.noise(), s.rows // 100),
        formula=_DATED,
        fault=("shape", "day"),
    ),
    "growing_spread": Design(lambda s: s.eta + np.exp(s.x / 2) * s.noise(), fault=_SPREAD),
    "spread_by_arm": Design(lambda s: s.eta + (1 + 1.5 * (s.arm == 2)) * s.noise(), fault=("spread", "arm")),
    "spread_in_ratings": Design(lambda s: s.rating(np.exp(0.7 * s.x)), "cumulative", fault=_SPREAD),
    "overdispersed": Design(lambda s: s.counts(2), "poisson", fault=_FAMILY),
    "overdispersed_trials": Design(lambda s: s.rng.binomial(12, s.shares()), "binomial", _TRIALS, _FAMILY),
    "added_zeros": Design(lambda s: s.with_zeros(s.counts()), "poisson", fault=_FAMILY),
    "heavy_tails": Design(lambda s: s.eta + s.rng.standard_t(3, s.rows), fault=_FAMILY),
    "skewed": Design(lambda s: s.eta + s.rng.gamma(2, size=s.rows), fault=_FAMILY),
    "rising_hazard": Design(
        lambda s: s.censored(s.mean * s.rng.weibull(2, s.rows)), "exponential", _CENSORED, _FAMILY
    ),
    "fading_effect": Design(_fading, "cox", _CENSORED, ("hazards", "x")),
    "autocorrelated": Design(lambda s: s.dated(lambda _: s.series()), formula=_DATED, fault=_TIME),
    "autocorrelated_panel": Design(
        lambda s: s.dated(lambda _: s.series(count=_stores(s)), _stores(s)), formula=_DATED, fault=_TIME
    ),
    "shocks_by_date": Design(
        lambda s: s.dated(lambda t: s.noise()[t] + s.noise(), _stores(s)), formula=_DATED, fault=_TIME
    ),
}
