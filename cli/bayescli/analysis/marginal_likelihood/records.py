"""Marginal likelihoods, and what follows from them. The outputs only format it."""

import math
from collections.abc import Mapping

from bayescli.immutable import immutable


@immutable
class MarginalLikelihood:
    """Its logarithm, with the Monte Carlo error. Both are NaN if `withheld` gives a reason."""

    log: float = math.nan
    error: float = math.nan
    withheld: str = ""


@immutable
class Evidence:
    """A model's place. Its Bayes factor is against the leading model, and so at most 1."""

    name: str
    marginal: MarginalLikelihood
    log_factor: float
    factor_error: float
    probability: float


def weighed(marginals: Mapping[str, MarginalLikelihood]) -> tuple[Evidence, ...]:
    """The leading model first. All start equally likely, and none has a probability unless all do."""
    ranked = sorted(marginals.items(), key=lambda pair: math.inf if pair[1].withheld else -pair[1].log)
    best = ranked[0][1]
    total = sum(math.exp(each.log - best.log) for each in marginals.values())
    return tuple(
        Evidence(
            name,
            each,
            each.log - best.log,
            0 * best.error if each is best else math.hypot(each.error, best.error),
            math.exp(each.log - best.log) / total,
        )
        for name, each in ranked
    )
