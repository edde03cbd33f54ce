"""Simulated studies with fixed truths, most of them chosen to be hard on default settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, gammaln

Random = np.random.Generator
Columns = dict[str, Any]


@dataclass(frozen=True)
class Design:
    """`truth` gives the value of each coefficient to be covered, or of each question in `more`."""

    simulate: Callable[[Random], Columns]
    formula: str | list[str]
    family: str
    truth: dict[str, float]
    more: dict[str, Any] = field(default_factory=dict)
    imputed: bool = False


DESIGNS: dict[str, Design] = {}


def design(
    formula: str | list[str], family: str, truth: dict[str, float], imputed: bool = False, **more: Any
) -> Callable[[Callable[[Random], Columns]], None]:
    def register(simulate: Callable[[Random], Columns]) -> None:
        DESIGNS[simulate.__name__] = Design(simulate, formula, family, truth, more, imputed)

    return register


def events(rng: Random, log_odds: Any) -> Any:
    return 1 * (rng.random(len(log_odds)) < expit(log_odds))


def with_gaps(rng: Random, column: Any, cause: Any) -> Any:
    """About a third is missing, more where `cause` is high."""
    return np.where(events(rng, 1.5 * (cause - cause.mean()) / cause.std() - 1), None, column)


def censored_at(times: Any, limit: Any) -> Columns:
    return {"t": np.minimum(times, limit), "c": 1 * (times > limit)}


@design("y ~ x + z", "gaussian", {"Intercept": 1, "x": 2, "z": -1})
def twelve_rows(rng: Random) -> Columns:
    x, z = rng.normal(size=(2, 12))
    return {"x": x, "z": z, "y": rng.normal(1 + 2 * x - z)}


@design("y ~ x + z", "gaussian", {"Intercept": 0, "x": 10, "z": -10})
def collinear_predictors(rng: Random) -> Columns:
    x = rng.normal(size=40)
    z = x + rng.normal(0, 0.13, 40)
    return {"x": x, "z": z, "y": rng.normal(10 * (x - z))}


@design("y ~ x", "bernoulli", {"Intercept": -2, "x": 1.5})
def skewed_predictor(rng: Random) -> Columns:
    x = rng.lognormal(0, 2, 1000)
    return {"x": x, "y": events(rng, 1.5 * x - 2)}


@design("y ~ x * g", "bernoulli", {"x": 1.5, "g[b]": 1, "x:g[b]": -1})
def skewed_interaction(rng: Random) -> Columns:
    x, b = rng.lognormal(0, 2, 600), rng.integers(2, size=600)
    return {"x": x, "g": np.array(["a", "b"])[b], "y": events(rng, 1.5 * x + b - x * b - 2)}


@design("y ~ x", "bernoulli", {"Intercept": -5, "x": 0.1})
def one_far_row(rng: Random) -> Columns:
    x = np.append(1e5, rng.normal(50, 10, 400))
    return {"x": x, "y": events(rng, 0.1 * x - 5)}


@design("y ~ x", "poisson", {"Intercept": 2, "x": -0.8})
def skewed_counts(rng: Random) -> Columns:
    x = rng.lognormal(0, 2.5, 150)
    return {"x": x, "y": rng.poisson(np.exp(2 - 0.8 * x))}


@design("y ~ x", "bernoulli", {"Intercept": 0, "x": 20})
def strong_effect(rng: Random) -> Columns:
    x = rng.normal(size=1000)
    return {"x": x, "y": events(rng, 20 * x)}


@design("y ~ a + b + c", "bernoulli", {"Intercept": 10, "a": 8, "b": -8, "c": 8})
def several_strong_effects(rng: Random) -> Columns:
    a, b, c = rng.normal(size=(3, 600))
    return {"a": a, "b": b, "c": c, "y": events(rng, 10 + 8 * (a - b + c))}


@design("y ~ x", "bernoulli", {"Intercept": 0, "x": 5})
def near_separation(rng: Random) -> Columns:
    x = rng.normal(size=40)
    return {"x": x, "y": events(rng, 5 * x)}


@design("y ~ x", "cumulative", {"x": 10, "threshold[1]": -12, "threshold[3]": 12})
def strong_ordinal_effect(rng: Random) -> Columns:
    x = rng.normal(size=300)
    return {"x": x, "y": np.searchsorted([-12, 0, 12], rng.logistic(10 * x))}


@design("y ~ x + exposed", "bernoulli", {"Intercept": -6.5, "x": 1, "exposed": 2})
def rare_events(rng: Random) -> Columns:
    x, exposed = rng.normal(size=3000).round(1), rng.binomial(1, 0.1, 3000)
    return {"x": x, "exposed": exposed, "y": events(rng, x + 2 * exposed - 6.5)}


@design("y ~ x", "negbinomial", {"Intercept": -4, "x": 4})
def counts_over_many_decades(rng: Random) -> Columns:
    x = rng.normal(size=150)
    return {"x": x, "y": rng.poisson(rng.gamma(2, np.exp(4 * x - 4) / 2))}


@design("y ~ x + treated", "bernoulli(log)", {"Intercept": -1.3, "x": 0.9, "treated": 0.35})
def risks_near_one(rng: Random) -> Columns:
    x, treated = rng.random(300), rng.integers(2, size=300)
    return {"x": x, "treated": treated, "y": 1 * (rng.random(300) < np.exp(0.9 * x + 0.35 * treated - 1.3))}


@design("t | cens(c) ~ 1", "weibull", {"Intercept": 10 + gammaln(3), "shape": 0.5})
def few_failures(rng: Random) -> Columns:
    return censored_at(np.exp(10) * rng.weibull(0.5, 2000), 1)


@design("t | cens(c) ~ treated", "weibull", {"treated": 2, "shape": 0.5})
def censored_trial(rng: Random) -> Columns:
    treated = rng.integers(2, size=800)
    return {"treated": treated} | censored_at(np.exp(5 + 2 * treated) * rng.weibull(0.5, 800), 1)


@design("t | cens(c) ~ x", "lognormal", {"Intercept": 6, "x": 1.5, "sigma": 3})
def censored_lognormal(rng: Random) -> Columns:
    x = rng.normal(size=500).round(1)
    return {"x": x} | censored_at(rng.lognormal(6 + 1.5 * x, 3), 1)


@design("y | trunc(lb = 1) ~ x", "gaussian", {"Intercept": 0, "x": 0.5, "sigma": 1})
def truncated_above_the_mean(rng: Random) -> Columns:
    x = rng.normal(size=5000)
    y = rng.normal(0.5 * x)
    return {"x": x[y > 1][:300], "y": y[y > 1][:300]}


@design("y ~ x", "student", {"Intercept": 0, "x": 2})
def far_outliers(rng: Random) -> Columns:
    x = rng.normal(size=90)
    y = np.append(2 * x + 0.3 * rng.standard_t(3, 90), rng.normal(0, 0.5, 10))
    return {"x": np.append(x, rng.normal(12, 0.5, 10)), "y": y}


@design("y ~ x", "student", {"Intercept": 0, "x": 2})
def wild_errors(rng: Random) -> Columns:
    x = rng.lognormal(0, 1.5, 80)
    return {"x": x, "y": 2 * x + 0.3 * rng.standard_t(1.5, 80)}


@design(["y ~ x", "sigma ~ x"], "gaussian", {"x": 1, "sigma~Intercept": -2, "sigma~x": 3})
def spread_over_many_decades(rng: Random) -> Columns:
    x = rng.normal(size=80)
    return {"x": x, "y": rng.normal(x, np.exp(3 * x - 2))}


@design("y ~ z + s(x, k = 50)", "gaussian", {"z": 0.5, "sigma": 1})
def fast_cycles(rng: Random) -> Columns:
    x, z = np.linspace(0, 12, 200), rng.normal(size=200)
    return {"x": x, "z": z, "y": rng.normal(0.5 * z + 4 * np.sin(2 * np.pi * x))}


@design("y ~ z + s(x)", "poisson", {"z": 0.3})
def curved_confounder(rng: Random) -> Columns:
    x = rng.uniform(-2, 2, 150)
    z = rng.normal(x**2 / 2)
    return {"x": x, "z": z, "y": rng.poisson(np.exp(0.3 * z + 1.5 * np.cos(2 * x)))}


@design(
    ["y ~ a * sin(2 * pi * t / p) + b * cos(2 * pi * t / p)", "a + b + p ~ 1"],
    "gaussian",
    {"a~Intercept": 1, "b~Intercept": 0.5, "p~Intercept": 5.3},
    priors={"a": "normal(0, 3)", "b": "normal(0, 3)", "p": "uniform(2, 60)"},
)
def unknown_period(rng: Random) -> Columns:
    t = np.arange(120)
    return {"t": t, "y": rng.normal(np.sin(2 * np.pi * t / 5.3) + 0.5 * np.cos(2 * np.pi * t / 5.3))}


@design("y ~ x + treated + (1 | g)", "gaussian", {"Intercept": 1, "x": 0.5, "treated": 2})
def six_clusters(rng: Random) -> Columns:
    g, x = np.repeat(np.arange(6), 10), rng.normal(size=60)
    y = rng.normal(1 + 0.5 * x + 2 * (g % 2) + rng.normal(0, 2, 6)[g])
    return {"g": g, "x": x, "treated": g % 2, "y": y}


@design("y | trials(n) ~ x + treated + (1 | g)", "binomial", {"Intercept": 0, "x": 3, "treated": 4})
def clusters_far_apart(rng: Random) -> Columns:
    g, x = np.repeat(np.arange(20), 5), rng.normal(size=100)
    y = rng.binomial(10, expit(3 * x + 4 * (g % 2) + rng.normal(0, 5, 20)[g]))
    return {"g": g, "x": x, "treated": g % 2, "n": np.full(100, 10), "y": y}


@design("log(y) ~ z + log(x)", "gaussian", {"Intercept": 1, "z": 0.5, "log(x)": 0.75}, imputed=True)
def gaps_under_logs(rng: Random) -> Columns:
    z = rng.normal(size=200)
    x = rng.lognormal(0.5 * z, 1.2)
    y = rng.lognormal(1 + 0.5 * z + 0.75 * np.log(x), 0.5)
    return {"z": z, "y": y, "x": with_gaps(rng, x, np.log(y))}


@design("y ~ x * g", "gaussian", {"x": 1, "g[b]": 0.5, "x:g[b]": -2}, imputed=True)
def gaps_in_an_interaction(rng: Random) -> Columns:
    x, b = rng.normal(size=200), rng.integers(2, size=200)
    y = rng.normal(x + 0.5 * b - 2 * x * b, 0.5)
    return {"x": with_gaps(rng, x, y), "g": np.array(["a", "b"])[b], "y": y}


@design("y ~ x * g", "gaussian", {"x": 1, "g[b]": 0.5, "x:g[b]": -2}, imputed=True)
def gaps_in_the_outcome(rng: Random) -> Columns:
    x, b = rng.normal(size=200), rng.integers(2, size=200)
    y = rng.normal(x + 0.5 * b - 2 * x * b, 0.5)
    return {"x": x, "g": np.array(["a", "b"])[b], "y": with_gaps(rng, y, x)}


@design("y ~ t + age + (1 | g)", "gaussian", {"t": 0.5, "age": 1}, imputed=True)
def gaps_in_a_persons_column(rng: Random) -> Columns:
    g, t, age = np.repeat(np.arange(50), 3), np.tile(np.arange(3), 50), rng.normal(size=50)
    y = rng.normal(0.5 * t + (age + rng.normal(0, 0.7, 50))[g], 0.5)
    return {"g": g, "t": t, "y": y, "age": with_gaps(rng, age, y[t == 0])[g]}


@design("y ~ x * g + z * w", "gaussian", {"x": 1, "x:g[b]": 0, "z:w": 0}, imputed=True)
def gaps_that_follow_other_terms(rng: Random) -> Columns:
    (z, w), b = rng.normal(size=(2, 300)), rng.integers(2, size=300)
    x = rng.normal(z * w, np.where(b, 2, 0.3))
    y = rng.normal(x)
    return {"x": with_gaps(rng, x, y), "z": z, "w": w, "g": np.array(["a", "b"])[b], "y": y}
