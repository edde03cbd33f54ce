"""The priors of one predictor's coefficients, and the coordinates on which they are independent."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.language.degrees import Degrees
from bayescli.language.values import Floats
from bayescli.model.centring import Centring, centre
from bayescli.model.predictor import Predictor
from bayescli.model.priors.prior import Prior
from bayescli.model.priors.stated import COEFFICIENT, ONE_NUMBER, PriorKey, StatedPriors
from bayescli.terms.categorical import Categorical
from bayescli.terms.products import Term

# rstanarm's width: a change of one sd in an input moves the outcome by up to a few of its sds.
WIDTH = 2.5
# With heavier tails, the interval of a slope under separation reaches absurd odds.
_DEGREES_OF_FREEDOM = 7.0


@dataclass(frozen=True)
class PredictorScale:
    """Where a predictor's values are expected to lie, and how widely.

    `evident` says that the outcome is in the predictor's own units and wholly seen, so cannot vary by less.
    """

    centre: float
    spread: float
    evident: bool = False

    def prior(self, centre: float, size: float) -> Prior:
        """Where the scale is only a guess, the prior's tails must let the data overrule it."""
        arguments = centre, float(WIDTH * size)
        return (
            Prior("normal", arguments)
            if self.evident
            else Prior("student_t", (_DEGREES_OF_FREEDOM, *arguments))
        )


@dataclass(frozen=True, eq=False)
class CoefficientPriors:
    """The priors are on coordinates `b`; the coefficients as users name them are `to_original @ b`.

    In an ordinal model, `threshold_shift @ b` moves the thresholds from centred inputs to inputs at zero.
    `constant` holds the coefficients that make a predictor 1 in every row, where some do.
    """

    priors: list[Prior]
    to_original: Floats
    threshold_shift: Floats
    start: Floats
    constant: Floats


def scoped(predictor: Predictor, text: str) -> list[str]:
    """The ways to write a key for this predictor. A bare one covers the outcome's, in every category."""
    return list(dict.fromkeys([predictor.qualified(text), *[text] * (predictor.role == "mean")]))


def coefficient_priors(
    predictor: Predictor,
    matrix: Floats,
    weights: Floats,
    scale: PredictorScale,
    stated: StatedPriors,
    thresholds_are_stated: bool,
) -> CoefficientPriors:
    priors = [_stated(predictor, term, name, stated) for term, name in predictor.columns]
    degrees: list[Degrees | None] = [
        None if term.monotonic else degree for term in predictor.terms for degree in term.degrees()
    ]
    names = [name for _, name in predictor.columns]
    absorbed = predictor.has_constant and not (predictor.terms and not predictor.terms[0].factors)
    if absorbed:
        matrix = np.column_stack([np.ones(len(matrix)), matrix])
        priors, degrees, names = [None, *priors], [*Term().degrees(), *degrees], ["the thresholds", *names]
    centring = centre(matrix, degrees, weights)
    # A fixed or shrunk coefficient does not need the data to tell it from the others.
    free = [
        n for n, prior in enumerate(priors) if not (prior and (prior.shrinks or prior.name == "constant"))
    ]
    if dependent := centring.dependent_columns(free):
        raise _dependence(predictor, [names[n] for n in dependent], centring.sizes[dependent[0]] == 0)
    # The steps make a monotonic column differ from draw to draw, so it cannot be mixed with others.
    centring = centring.separated([n for n in free if degrees[n] is not None])
    # Of correlated columns, only what each has to itself limits its coefficient. Heavy tails allow for that.
    centring = centring.with_own_sizes([n for n in free if degrees[n] is None or scale.evident])
    terms = [Term()] * absorbed + [term for term, _ in predictor.columns]
    least = [_least_size(term, column) for term, column in zip(terms, matrix.T, strict=True)]
    centring = replace(centring, sizes=np.maximum(centring.sizes, least))
    to_centred = centring.to_centred.copy()
    for column, prior in enumerate(priors):
        at_means = column == 0 and predictor.has_constant and predictor.centred
        if at_means and (prior or (absorbed and thresholds_are_stated)):
            to_centred[0] = matrix.mean(axis=0) * [degree is not None for degree in degrees]
        elif prior:
            to_centred[column] = np.eye(1, len(priors), column)
    resolved = [prior or _default(column, centring, scale) for column, prior in enumerate(priors)]
    inverse, kept = np.linalg.inv(to_centred), slice(int(absorbed), None)
    wanted = [None] * len(priors) if predictor.role == "nonlinear" else centring.constant * scale.centre
    start = np.array([prior.start(value) for prior, value in zip(resolved, wanted, strict=True)])
    shift = -inverse[0, 1:] if absorbed else np.zeros(len(priors))
    return CoefficientPriors(resolved[kept], inverse[kept, kept], shift, start[kept], centring.constant[kept])


def _stated(predictor: Predictor, term: Term, name: str, stated: StatedPriors) -> Prior | None:
    keys: list[PriorKey] = [
        (key, "a coefficient or term") for n in (name, term.name) for key in scoped(predictor, n)
    ]
    if term.factors:
        keys += [(key, "a class of parameters") for key in scoped(predictor, "slopes")]
    if predictor.prefix:
        keys.append((predictor.prefix, "a predictor"))
    full_name = predictor.qualified(name)
    prior = stated.find(full_name, keys, COEFFICIENT if term.factors else ONE_NUMBER)
    if prior is None and predictor.role == "nonlinear":
        problem = f"{full_name} needs a prior: the coefficients of a nonlinear formula have no default"
        raise UserError(
            predictor.place, problem, f'State one under priors, as in {predictor.prefix}: "normal(0, 10)".'
        )
    if prior and prior.bounded and predictor.role == "family" and prior.key == predictor.prefix:
        problem = (
            f"{prior.key} has a formula, so this prior would bound its coefficients, on the link's scale"
        )
        raise UserError(
            prior.place, problem, f"Give {prior.key}~Intercept and {prior.key}~slopes priors instead."
        )
    return prior


def _least_size(term: Term, column: Floats) -> float:
    """An indicator that is rarely 1 has a tiny sd, but that is no reason to expect a huge effect of it."""
    least, most = column.min(), column.max()
    two_valued = len(term.factors) == 1 and ((column == least) | (column == most)).all()
    return (most - least) / 4 if two_valued or all(isinstance(f, Categorical) for f in term.factors) else 0.0


def _default(column: int, centring: Centring, scale: PredictorScale) -> Prior:
    if centring.constant[column]:
        return scale.prior(scale.centre, scale.spread)
    # With no constant among the columns, the slopes must reach the outcome's level too.
    reach = scale.spread if centring.constant.any() else math.hypot(scale.centre, scale.spread)
    return scale.prior(0.0, reach / centring.sizes[column])


def _dependence(predictor: Predictor, names: list[str], are_constant: bool) -> UserError:
    """Names the cause where it is a label, or a combination of labels, that no row has."""
    shown = listing([predictor.qualified(name) for name in names], quote="")
    terms = [term for term, name in predictor.columns if name in names]
    if empty := next((term.empty_cells for term in terms if term.empty_cells), None):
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
