"""The priors of one predictor's coefficients, and the coordinates on which they are independent."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.factored_matrix import FactoredMatrix, column_values
from bayescli.immutable import immutable
from bayescli.language.degrees import Degrees
from bayescli.language.values import Floats
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.centring import Centring, centre
from bayescli.parameters.prior import WIDTH, PredictorScale, Prior
from bayescli.parameters.stated import COEFFICIENT, ONE_NUMBER, PriorKey, StatedPriors
from bayescli.terms.base import Predictor, PriorContext, TermDesign
from bayescli.terms.fixed_effects import FixedEffect
from bayescli.terms.gaussian import CENTRED

_ADVICE = (
    "The data hardly limit {name}, as when a predictor separates the outcomes: state its prior.",
    "Give {name} a tighter or bounded prior, or write the formula with fewer unknowns.",
)
# With heavier tails, the interval of a slope under separation reaches absurd odds.
_DEGREES_OF_FREEDOM = 7.0


@immutable(eq=False, kw_only=True)
class CoefficientBlock(ParameterBlock):
    """`constant` holds the coefficients that make a predictor 1 in every row, where some do.

    Where another block stands in for the intercept, `shift @ b` moves it from centred inputs to inputs at 0.
    """

    to_original: Floats
    shift: Floats
    constant: Floats
    at_means: str = ""


def coefficient_block(
    predictor: Predictor, effects: Sequence[FixedEffect], design: TermDesign, context: PriorContext
) -> CoefficientBlock:
    columns = [(effect, name) for effect in effects for name in effect.names()]
    priors = [_stated(predictor, effect, name, context.stated) for effect, name in columns]
    degrees: list[Degrees | None] = [d if e.steady else None for e in effects for d in e.degrees()]
    matrix: Any = design.values
    scale = context.scales[predictor.key]
    at_means = predictor.expansion.intercept and predictor.expansion.centred
    intercept_is_stated = bool(priors and priors[0])
    if absorbing := context.layout.get(predictor.intercept_block or ""):
        is_factored = isinstance(matrix, FactoredMatrix)
        matrix = matrix.after_ones() if is_factored else np.column_stack([np.ones(len(matrix)), matrix])
        priors, degrees = [None, *priors], [*FixedEffect().degrees(), *degrees]
        columns = [(FixedEffect(), f"the {absorbing.kind}s"), *columns]
        intercept_is_stated = any(prior.key for prior in absorbing.priors)
    centring = centre(matrix, degrees, context.weights)
    # A fixed or shrunk coefficient does not need the data to tell it from the others.
    free = [
        n for n, prior in enumerate(priors) if not (prior and (prior.shrinks or prior.name == "constant"))
    ]
    if dependent := centring.dependent_columns(free):
        raise _dependence(predictor, [columns[n] for n in dependent], centring.sizes[dependent[0]] == 0)
    # A column that differs from draw to draw cannot be mixed with others.
    centring = centring.separated([n for n in free if degrees[n] is not None])
    # Of correlated columns, only what each has to itself limits its coefficient. Heavy tails allow for that.
    centring = centring.with_own_sizes([n for n in free if degrees[n] is None or scale.evident])
    least = [
        _least_size(effect, own) for (effect, _), own in zip(columns, column_values(matrix), strict=True)
    ]
    centring = replace(centring, sizes=np.maximum(centring.sizes, least))
    to_centred = np.where(
        np.array([bool(prior) for prior in priors])[:, None], np.eye(len(priors)), centring.to_centred
    )
    if at_means and intercept_is_stated:
        to_centred[0] = (
            context.weights @ matrix / context.weights.sum() * [degree is not None for degree in degrees]
        )
    resolved = [prior or _default(column, centring, scale) for column, prior in enumerate(priors)]
    inverse, kept = np.linalg.inv(to_centred), slice(bool(absorbing), None)
    wanted = [None] * len(priors) if predictor.role == "nonlinear" else centring.constant * scale.centre
    start = np.array([prior.start(value) for prior, value in zip(resolved, wanted, strict=True)])
    uncentred = dict.fromkeys(f.written for effect in effects for f in effect.factors if not f.steady)
    meaning = "for predictors at their means" + "".join(f", and {x} terms at their lowest" for x in uncentred)
    moved = np.abs(inverse - np.eye(len(priors)))[:, kept].max(axis=1, initial=0) > 1e-12
    remarks = [
        (CENTRED if e.factors else meaning) * bool(m) for (e, _), m in zip(columns, moved, strict=True)
    ]
    return CoefficientBlock(
        "b", "coefficient", tuple(predictor.qualified(name) for _, name in columns[kept]), start[kept],
        tuple(resolved[kept]), remarks=tuple(remarks[kept]), advice=_ADVICE[predictor.role == "nonlinear"],
        to_original=inverse[kept, kept], shift=-inverse[0, 1:] if absorbing else np.zeros(len(priors)),
        constant=centring.constant[kept], at_means=meaning,
    )  # fmt: skip


def joined(parts: Sequence[CoefficientBlock]) -> CoefficientBlock:
    lists: dict[str, Any] = {
        n: sum((getattr(p, n) for p in parts), ()) for n in ("names", "priors", "remarks")
    }
    lists |= {n: np.concatenate([getattr(p, n) for p in parts]) for n in ("start", "shift", "constant")}
    to_original, first = np.zeros((len(lists["names"]),) * 2), 0
    for part in parts:
        own = slice(first, first := first + len(part.names))
        to_original[own, own] = part.to_original
    return replace(parts[0], to_original=to_original, **lists)


def _stated(predictor: Predictor, effect: FixedEffect, name: str, stated: StatedPriors) -> Prior | None:
    keys: list[PriorKey] = [
        (key, "a coefficient or term") for n in (name, effect.name) for key in predictor.prior_keys(n)
    ]
    if predictor.patterns:  # its prefix names a class that is narrower than slopes
        keys += [(key, "a predictor") for key in predictor.namespace.prior_keys(predictor.prefix)]
    if effect.factors:
        keys += [(key, "a class of parameters") for key in predictor.prior_keys("slopes")]
    if predictor.prefix:
        keys += [(key, "a predictor") for key in predictor.namespace.prior_keys(predictor.prefix)]
    full_name = predictor.qualified(name)
    prior = stated.find(full_name, keys, COEFFICIENT if effect.factors else ONE_NUMBER)
    if prior is None and predictor.role == "nonlinear":
        problem = f"{full_name} needs a prior: the coefficients of a nonlinear formula have no default"
        raise UserError(
            predictor.place, problem, f'State one under priors, as in {predictor.prefix}: "normal(0, 10)".'
        )
    if (
        prior
        and prior.bounded
        and predictor.role == "family"
        and not predictor.patterns
        and prior.key.split("~")[-1] == predictor.prefix
    ):
        problem = (
            f"{prior.key} has a formula, so this prior would bound its coefficients, on the link's scale"
        )
        raise UserError(
            prior.place, problem, f"Give {prior.key}~Intercept and {prior.key}~slopes priors instead."
        )
    return prior


def _least_size(effect: FixedEffect, column: Floats) -> float:
    """An indicator that is rarely 1 has a tiny sd, but that is no reason to expect a huge effect of it."""
    least, most = column.min(), column.max()
    two_valued = len(effect.factors) == 1 and ((column == least) | (column == most)).all()
    return (most - least) / 4 if two_valued or all(f.labelled for f in effect.factors) else 0.0


def _default(column: int, centring: Centring, scale: PredictorScale) -> Prior:
    """Where the scale is only a guess, the prior's tails must let the data overrule it."""
    # With no constant among the columns, the slopes must reach the outcome's level too.
    reach = scale.spread if centring.constant.any() else math.hypot(scale.centre, scale.spread)
    centre, size = (
        (scale.centre, reach) if centring.constant[column] else (0.0, reach / centring.sizes[column])
    )
    arguments = centre, float(WIDTH * size)
    return (
        Prior("normal", arguments) if scale.evident else Prior("student_t", (_DEGREES_OF_FREEDOM, *arguments))
    )


def _dependence(
    predictor: Predictor, columns: list[tuple[FixedEffect, str]], are_constant: bool
) -> UserError:
    """Names the cause where it is a label, or a combination of labels, that no row has."""
    shown = listing([predictor.qualified(name) for _, name in columns], quote="")
    if empty := next((effect.empty_cells for effect, _ in columns if effect.empty_cells), None):
        problem = f"no row has {listing(empty, quote='')}, so the data cannot determine {shown}"
        remedy = (
            "Merge labels with dataset.recode, or take those with no rows out of dataset.levels. "
            "Or fix a coefficient for each with the prior constant(0)."
        )
    elif are_constant:
        problem = f"the rows used say nothing about {shown}: it is constant, or follows from simpler terms"
        remedy = "Take the term out, or widen the filter."
    else:
        problem = f"the columns {shown} cannot be told apart: one is a combination of the others"
        remedy = (
            "Take one out. For cell means write 0 + a:b; for more columns than rows, use a horseshoe prior."
        )
    return UserError(predictor.place, problem, remedy)
