"""The families to try when an outcome's distribution has some fault."""

from collections.abc import Iterator

import numpy as np

from bayescli.analysis.checks.distribution import Fault
from bayescli.families.catalog import family_class, family_names
from bayescli.language.values import Floats
from bayescli.model.outcome import Outcome

_FEW_VALUES = 10
_MOST_SKEW_OF_A_SKEW_NORMAL = 0.2
_TWO_PEAKS = "mixture(gaussian, gaussian)"
_WITH_A_WIDTH = {"poisson": "negbinomial", "binomial": "beta_binomial", "exponential": "weibull"}
_MIRRORED: dict[Fault, Fault] = {"right skew": "left skew", "left skew": "right skew"}
_NEIGHBOURS: dict[Fault, dict[str, str]] = {
    "wide": _WITH_A_WIDTH,
    "narrow": {"exponential": "weibull", "negbinomial": "poisson"},
    "right skew": _WITH_A_WIDTH
    | {"weibull": "lognormal", "gamma": "lognormal", "lognormal": "shifted_lognormal"}
    | {"gaussian": "skew_normal", "student": "skew_normal", "skew_normal": "exgaussian"},
    "left skew": {
        "lognormal": "gamma",
        "gamma": "weibull",
        "inverse_gaussian": "gamma",
        "exponential": "weibull",
    }
    | dict.fromkeys(["gaussian", "student", "exgaussian", "asym_laplace"], "skew_normal"),
    "heavy tails": _WITH_A_WIDTH
    | {"weibull": "lognormal", "gamma": "lognormal"}
    | dict.fromkeys(["gaussian", "skew_normal", "exgaussian"], "student"),
    "light tails": {"gaussian": _TWO_PEAKS, "student": _TWO_PEAKS, "asym_laplace": "gaussian"},
}


def other_families(outcome: Outcome, y: Floats, fault: Fault, skew: float = 0.0) -> Iterator[str]:
    """The likeliest first. Each allows all of the outcomes `y`, which are as they are modelled.

    `fault` and `skew` are of the outcome as it was recorded, which a decreasing transform turns round.
    """
    if not outcome.transform.increasing:
        fault, skew = _MIRRORED.get(fault, fault), -skew
    for name in _candidates(outcome, y, fault, skew):
        is_other = name != outcome.family.name and name in family_names()
        if name == _TWO_PEAKS or (is_other and _allows(name, y)):
            yield name


def _allows(name: str, y: Floats) -> bool:
    support = getattr(family_class(name), "support", None)  # an ordinal family learns its own
    return support is None or bool(support.holds(y).all())


def _candidates(outcome: Outcome, y: Floats, fault: Fault, skew: float) -> Iterator[str]:
    name = outcome.family.name
    plain = name.removeprefix("zero_inflated_").removeprefix("hurdle_")
    if fault in ("many zeros", "few zeros"):
        yield f"{'zero_inflated' if fault == 'many zeros' else 'hurdle'}_{plain}"
    is_additive = outcome.noise and not outcome.family.exponentiates
    if is_additive and not outcome.transform.steps:
        yield from _of_limited_range(y, fault)
    if is_additive and fault == "right skew" and skew > _MOST_SKEW_OF_A_SKEW_NORMAL and name != "exgaussian":
        yield "exgaussian"
    if neighbour := _NEIGHBOURS.get(fault, {}).get(plain):
        yield name.removesuffix(plain) + neighbour


def _of_limited_range(y: Floats, fault: Fault) -> Iterator[str]:
    """For outcomes that were given the whole real line, though they press against a bound."""
    values, is_whole = np.unique(y), not (y % 1).any()
    yield "bernoulli"
    if is_whole and len(values) <= _FEW_VALUES and (values[0] > 0 or fault != "right skew"):
        yield "cumulative"
    if fault != "heavy tails" and np.ptp(y) > 0.5:
        yield "beta" if values[0] > 0 and values[-1] < 1 else "zero_one_inflated_beta"
    if fault == "right skew" and values[0] < y.mean() / 3:
        yield from [
            *["negbinomial"] * bool(is_whole and values[0] < _FEW_VALUES),
            "lognormal" if values[0] > 0 else "hurdle_lognormal",
        ]
