"""What the components' examples leave out: each family under censoring and truncation, and other links."""

import numpy as np

from bayescli.families.catalog import family_class
from families.outcomes import FAMILIES, TRIALS, some_outcomes, takes
from modelling import model_of, study

_ROWS = 48
_OTHERS = {
    "probit": ("won ~ x", "bernoulli(probit)"),
    "ordered probit": ("grade ~ x", "cumulative(probit)"),
    "ordered cloglog": (["grade ~ x", "disc ~ z"], "cumulative(cloglog)"),
    "known errors": ("y | se(w) ~ 1 + (1 | school)", "gaussian"),
    "weights of zero": ("log(w) | weights(dose) ~ x", "student"),
    "ordered by a slope": ("y ~ x + z", 'mixture(gaussian, gaussian, order = "x")'),
    "censored mixture": ("y | cens(won) ~ 1", "mixture(gaussian, student)"),
    "tied times": ("grade | cens(won) ~ x", "cox"),
    "rare counts past a hurdle": (
        "won ~ offset(z - 4)",
        "hurdle_negbinomial",
        {"Intercept": "normal(-4, 1)"},
    ),
}
LIMITED = [*(name for name in FAMILIES if takes(name, "cens")), *_OTHERS]


def build_limited(name):
    columns = study(_ROWS)
    if name in _OTHERS:
        return model_of(columns, *_OTHERS[name])
    y, discrete = np.resize(some_outcomes(name), _ROWS), family_class(name).support.discrete
    step = 1 if discrete else np.minimum(np.abs(y), np.abs(1 - y)) / 2
    inside = (y != 0) & (y < TRIALS - 1 if takes(name, "trials") else True)
    columns |= {
        "own": y,
        "n": np.full(_ROWS, TRIALS),
        "kind": np.resize([0, 1, 0, -1, 2], _ROWS) * inside,
        "later": y + step,
        "least": np.where(
            np.arange(_ROWS) % 2, np.quantile(y, 0.1, method="lower").clip(None, y - step), y.min() - 1
        ),
        "most": np.where(np.arange(_ROWS) % 3, np.maximum(y + step, np.quantile(y, 0.9)), 1e6),
    }
    if name == "beta_binomial":  # stanli cannot run its tail under a test of a parameter, as intervals need
        return model_of(columns | {"kind": columns["kind"] % 2}, "own | cens(kind) + trials(n) ~ z", name)
    wrappers = "cens(kind, later) + trunc(lb = least, ub = most)" + " + trials(n)" * takes(name, "trials")
    return model_of(columns, f"own | {wrappers} ~ z", name)
