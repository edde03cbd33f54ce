"""A model's priors, as a reader should see them."""

import math
from dataclasses import dataclass

import numpy as np

from bayescli.model.model import Model
from bayescli.model.predictor import Predictor
from bayescli.model.priors.prior import Prior
from bayescli.model.priors.resolve import steps_name


@dataclass(frozen=True)
class PriorLine:
    """`remark` gives its bounds, and what it is on if that is not the parameter as reported."""

    parameter: str
    prior: str
    is_default: bool
    remark: str


def prior_lines(model: Model) -> list[PriorLine]:
    priors, blocks = model.priors, model.blocks
    at_means = _at_means(model.predictors[0]) * bool(priors.coefficients.threshold_shift.any())
    lines = [_line(f"threshold[{n + 1}]", prior, at_means) for n, prior in enumerate(priors.thresholds)]
    for predictor in model.predictors:
        lines += _coefficient_lines(model, predictor)
        for steps in predictor.steps:
            lines.append(_line(predictor.qualified(steps_name(predictor, steps)), priors.steps[steps.block]))
    for effects in model.effects:
        own = priors.effects[effects.number]
        centred = "for centred predictors" * (own.to_original is not None)
        lines += [
            _line(name, prior, centred, 0) for name, prior in zip(effects.sd_names(), own.sd, strict=True)
        ]
        if own.cor:
            names = blocks[effects.key("cor")].names
            name = names[0] if len(names) == 1 else f"cor(|{effects.grouping and effects.grouping.name})"
            lines.append(_line(name, own.cor, centred))
    return lines + [_line(name, prior, least=0) for name, (prior, _) in priors.family.items()]


def _coefficient_lines(model: Model, predictor: Predictor) -> list[PriorLine]:
    priors, own = model.priors.coefficients, predictor.coefficients
    moved = [
        bool(row.max() > 1e-12)
        for row in np.abs(priors.to_original[own, own] - np.eye(len(predictor.columns)))
    ]
    lines = []
    for (term, name), prior, is_moved in zip(predictor.columns, priors.priors[own], moved, strict=True):
        meaning = "for centred predictors" if term.factors else _at_means(predictor)
        lines.append(_line(predictor.qualified(name), prior, meaning if is_moved else ""))
    return lines


def _at_means(predictor: Predictor) -> str:
    return "for predictors at their means" + ", and mo() terms at their lowest" * bool(predictor.steps)


def _line(parameter: str, prior: Prior, meaning: str = "", least: float = -math.inf) -> PriorLine:
    """A bound that the distribution or the parameter has anyway goes unsaid."""
    lower, upper = prior.support
    bounds = [f"above {prior.lower:g}"] * (prior.lower > lower and prior.lower != least)
    bounds += [f"below {prior.upper:g}"] * (prior.upper < upper)
    remark = ", ".join(filter(None, [" and ".join(bounds) * (prior.name != "constant"), meaning]))
    return PriorLine(parameter, str(prior), not prior.key, remark)
