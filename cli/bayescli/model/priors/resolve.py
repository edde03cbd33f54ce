"""Every parameter's prior: the one stated, or else its default."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.errors import UserError
from bayescli.families.base import Parameter
from bayescli.families.links import IDENTITY
from bayescli.model.outcome import Outcome
from bayescli.model.predictor import Predictor, Steps
from bayescli.model.priors.coefficients import (
    WIDTH,
    CoefficientPriors,
    PredictorScale,
    coefficient_priors,
    scoped,
)
from bayescli.model.priors.distributions import DISTRIBUTIONS
from bayescli.model.priors.effects import EffectPriors, effect_priors
from bayescli.model.priors.prior import Prior
from bayescli.model.priors.stated import ONE_NUMBER, PriorKey, StatedPriors
from bayescli.model.rows import Rows
from bayescli.model.structure import Structure
from bayescli.spec.records import PriorSpec


@dataclass(frozen=True, eq=False)
class Priors:
    """`family` holds the family's parameters that have no formula, each with a value to start from."""

    coefficients: CoefficientPriors
    steps: Mapping[str, Prior]
    effects: Mapping[int, EffectPriors]
    family: Mapping[str, tuple[Prior, float]]
    thresholds: list[Prior]

    def each(self) -> list[Prior]:
        of_effects = [prior for own in self.effects.values() for prior in (*own.sd, own.cor) if prior]
        of_family = [prior for prior, _ in self.family.values()]
        return [*self.thresholds, *self.coefficients.priors, *self.steps.values(), *of_effects, *of_family]


def resolve_priors(specs: Sequence[PriorSpec], structure: Structure, outcome: Outcome, rows: Rows) -> Priors:
    stated, predictors = StatedPriors(specs), structure.by_key
    main_offset = rows.offset(next(iter(outcome.means)))
    parameters = {parameter.name: parameter for parameter in outcome.parameters(rows.observed, main_offset)}
    scales = {key: _scale(predictor, outcome, parameters, rows) for key, predictor in predictors.items()}
    thresholds = [_threshold(n + 1, float(np.mean(main_offset)), stated) for n in range(outcome.thresholds)]
    weights, any_stated = rows.observed.row_weights, any(prior.key for prior in thresholds)
    each = {
        key: coefficient_priors(predictor, rows.designs[key].matrix, weights, scales[key], stated, any_stated)
        for key, predictor in predictors.items()
    }
    scales = {key: _for_effects(predictors[key], scales[key], each[key]) for key in predictors}
    priors = Priors(
        _joined(list(each.values())),
        {steps.block: _steps(p, steps, stated) for p in structure.predictors for steps in p.steps},
        {e.number: effect_priors(e, predictors, rows, scales, stated) for e in structure.effects},
        {
            name: _family(parameter, stated)
            for name, parameter in parameters.items()
            if name not in predictors
        },
        thresholds,
    )
    stated.refuse_unmatched()
    return priors


def steps_name(predictor: Predictor, steps: Steps) -> str:
    return f"steps({predictor.columns[steps.column][1]})"


def _scale(
    predictor: Predictor, outcome: Outcome, parameters: Mapping[str, Parameter], rows: Rows
) -> PredictorScale:
    offset = rows.offset(predictor.key)
    if predictor.role == "family":
        parameter = parameters[predictor.key]
        return PredictorScale(
            float(parameter.link.forward(np.asarray(parameter.typical)) - np.mean(offset)), 1.0
        )
    observed = rows.observed
    hidden = observed.censored.any() or {"lb", "ub"} & set(observed.known)
    evident = outcome.family.noise and outcome.family.link is IDENTITY and not hidden
    return PredictorScale(*outcome.scale(observed, offset), bool(evident))


def _for_effects(
    predictor: Predictor, scale: PredictorScale, coefficients: CoefficientPriors
) -> PredictorScale:
    """Only its stated priors tell the scale of a predictor in a nonlinear formula."""
    spreads = [prior.spread for prior in coefficients.priors if 0 < prior.spread < math.inf]
    return PredictorScale(0.0, spreads[0], True) if predictor.role == "nonlinear" and spreads else scale


def _joined(each: list[CoefficientPriors]) -> CoefficientPriors:
    priors = [prior for one in each for prior in one.priors]
    to_original, first = np.zeros((len(priors), len(priors))), 0
    for one in each:
        own = slice(first, first + len(one.priors))
        to_original[own, own], first = one.to_original, own.stop
    shift, start = np.concatenate([o.threshold_shift for o in each]), np.concatenate([o.start for o in each])
    return CoefficientPriors(priors, to_original, shift, start, np.concatenate([o.constant for o in each]))


def _steps(predictor: Predictor, steps: Steps, stated: StatedPriors) -> Prior:
    name, count = steps_name(predictor, steps), len(steps.levels) - 1
    keys: list[PriorKey] = [(key, "a parameter") for key in scoped(predictor, name)]
    keys += [(key, "a class of parameters") for key in scoped(predictor, "steps")]
    prior = stated.find(name, keys, ["dirichlet"]) or Prior("dirichlet", (1.0,))
    if len(prior.arguments) not in (1, count):
        raise UserError(prior.place, f"{name} has {count} steps", f"Give dirichlet() one number, or {count}.")
    return prior


def _family(parameter: Parameter, stated: StatedPriors) -> tuple[Prior, float]:
    name = parameter.name
    prior = stated.find(name, [(name, "a parameter")], ONE_NUMBER) or Prior(*parameter.prior)
    prior = prior.within(parameter.lower, parameter.upper, name)
    if prior.name == "constant" and prior.start() in (parameter.lower, parameter.upper):
        remedy = f"Fix it strictly between {parameter.lower:g} and {parameter.upper:g}, or change family."
        raise UserError(prior.place, f"{name} cannot be {prior.start():g}", remedy)
    return prior, prior.start(parameter.typical)


def _threshold(number: int, centre: float, stated: StatedPriors) -> Prior:
    name = f"threshold[{number}]"
    keys: list[PriorKey] = [(name, "a parameter"), ("threshold", "a class of parameters")]
    prior = stated.find(name, keys, [*DISTRIBUTIONS, "flat"])
    if prior and prior.bounded:
        raise UserError(prior.place, "a threshold cannot be bounded", "Use a prior such as normal(0, 3).")
    return prior or Prior("student_t", (3.0, centre, WIDTH))
