"""A model for each kind of term and prior, for each speed-up, and for each family in the catalog."""

import numpy as np

from families.outcomes import FAMILIES, TRIALS, some_outcomes, takes
from modelling import model_of, study

_CURVE = {"a": "normal(1, 1)", "k": "normal(0, 0.3)"}

MODELS = {
    "interactions": ("y ~ x * arm + I(x^2)",),
    "cell means": ("y ~ 0 + arm + offset(z)",),
    "uncentred": ("y ~ 0 + Intercept + x", "gaussian", {"Intercept": "normal(0, 1)"}),
    "weights": ("y | weights(w) ~ x + (1 | school)",),
    "transformed": ("log(w) ~ poly(x, 2) + ns(z, df = 2) + bs(y, df = 3)",),
    "slopes": ("y ~ x + (x | school)",),
    "stated scales": ("y ~ x + (x | school)", "gaussian", {"sd(x|school)": "constant(0.5)", "cor": "lkj(3)"}),
    "uncorrelated": ("count ~ x + (x + z || school)", "poisson"),
    "three columns": ("won ~ (arm | school)", "bernoulli"),
    "nested": ("y ~ x + (x | school) + (1 | school:pupil)",),
    "nested slopes": ("count ~ (1 | school) + (z | pupil)", "poisson"),
    "crossed": ("y ~ x + (1 | school) + (1 | item)",),
    "crossed slopes": ("y ~ x + (x | pupil) + (z | item)",),
    "tied": (["y ~ x + (1 |p| school)", "sigma ~ z + (1 |p| school)"],),
    "smooth": ("y ~ s(x, k = 5) + (1 | school)",),
    "smooth by": ("count ~ arm + s(x, k = 4, by = arm)", "poisson"),
    "monotonic": ("y ~ mo(dose) * z + (1 | school)",),
    "near copies": ("y ~ x + log(50 + x) + mo(dose) * I(9 + z)",),
    "shared line": ("y ~ arm + s(x, k = 4) + s(x, k = 4, by = arm)",),
    "ordinal": ("grade ~ x * arm + mo(dose) + (1 | school)", "cumulative"),
    "ordinal, no terms": ("grade ~ 1 + (1 | school)", "sratio"),
    "adjacent categories": ("grade ~ x + (1 | school) + (1 | item)", "acat"),
    "categorical": ("arm ~ x + (1 | school)", "categorical"),
    "merged rows": ("won ~ arm + (1 | school)", "bernoulli"),
    "merged weighted rows": ("won | weights(dose) ~ arm", "bernoulli"),
    "risk ratios": ("won ~ x + (1 | school)", "bernoulli(log)"),
    "risk differences": ("won ~ 0 + arm + x", "bernoulli(identity)"),
    "added rates": ("count ~ x + mo(dose)", "poisson(identity)"),
    "an effect for each row": ("y ~ x + (1 | factor(z))",),
    "hurdle": (["count ~ x", "hu ~ z + (1 | item)"], "hurdle_poisson"),
    "bounds": (
        "y ~ x + z + arm",
        "gaussian",
        {"x": {"prior": "normal(0, 1)", "lower": 0}, "z": "constant(0.2)", "sigma": "constant(2)"},
    ),
    "horseshoe": ("y ~ x + z + arm", "gaussian", {"slopes": "horseshoe(3)", "z": "normal(0, 1)"}),
    "r2d2": ("won ~ x + z", "bernoulli", {"slopes": "r2d2()"}),
    "nonlinear": (
        ["y ~ a * exp(k * x) - 1 / 2 + (z > 0)", "a ~ 0 + arm", "k ~ (1 | school)"],
        "gaussian",
        _CURVE,
    ),
    "functions": (
        ["y ~ pmax(a * x, k) + pmin(k, z) + w^k + abs(a)^2 + tanh(k) + pnorm(k * z) / pi", "a + k ~ 1"],
        "gaussian",
        _CURVE,
    ),
    "more functions": (
        [
            "y ~ log(w + k^2) * log1p(a^2) + log2(w + a^2) - log10(w + a^2) + sqrt(w + k^2) + sin(a * x) "
            "+ cos(k * x) + logit(inv_logit(-k * z) / 2)",
            "a + k ~ 1",
        ],
        "gaussian",
        _CURVE,
    ),
    "guarded": (["y ~ ifelse(z >= k | x <= a, a, sqrt(k - z))", "a + k ~ 1"], "gaussian", _CURVE),
    "hinge": (["y ~ a + ifelse(z > k, (z - k)^2, 0)", "a + k ~ 1"], "gaussian", _CURVE),
    "branches": (["y ~ ifelse(z > k & !(x < a), a * z, 1) + (k > z) / 2", "a + k ~ 1"], "gaussian", _CURVE),
}


MODELS |= {
    name: (f"own{' | trials(n)' * takes(name, 'trials')} ~ x", name)
    for name in FAMILIES
    if name not in MODELS
}


def columns_for(name):
    """`own` is an outcome that the example's family can have."""
    family = (*MODELS[name], "gaussian")[1].partition("(")[0]
    return study() | {"own": np.resize(some_outcomes(family), 96), "n": np.full(96, TRIALS)}


def build(name):
    return model_of(columns_for(name), *MODELS[name])
