"""Approximate terms are sized before a fit, and checked against its draws after it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bayescli.fitting.tuning.approximation import Approximator
from bayescli.fitting.tuning.derivatives import RowLikelihood
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.resolution import approximate_terms, at_resolutions
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import evenly_spaced
from bayescli.terms.resolution import RowInformation, Shortfall

_DRAWS_READ = 15


def sized(model: Model) -> Model:
    """At the resolutions that its terms expect to need, which usually saves a refit."""
    if all(term.is_sized for term in model.terms):
        return model
    point: Blocks = model.start
    if not model.prior_only:
        with suppress(np.linalg.LinAlgError):
            point = Approximator(model).near(point).point
    rows = _information(model, RowLikelihood(model, model.centred, np.ones(len(model.rows))), [point])
    return at_resolutions(model, [t.foreseen(rows, point, model.layout) for t in approximate_terms(model)])


def shortfalls(fit: Fitted) -> list[Shortfall | None]:
    """One for each approximate term."""
    model, posterior = fit.model, fit.posterior
    if not (terms := approximate_terms(model)):
        return []
    points = [
        posterior.at(slice(n, n + 1))
        for n in evenly_spaced(min(_DRAWS_READ, posterior.draws), posterior.draws).tolist()
    ]
    rows = _information(model, RowLikelihood(model, model.rows, np.ones(len(model.rows))), points)
    return [term.shortfall(rows, posterior.blocks) for term in terms]


def _information(model: Model, likelihood: RowLikelihood, points: Sequence[Blocks]) -> RowInformation:
    """The median over the points."""
    found = [] if model.prior_only else [likelihood.derivatives(point) for point in points]

    def typical(arrays: list[Floats]) -> Floats:
        return np.median(arrays, axis=0) if arrays else np.zeros(len(model.rows))

    slopes = {key: typical([each.gradients[key] for each in found]) for key in model.predictors}
    curvatures = {key: typical([each.hessians[key, key] for each in found]) for key in model.predictors}
    noisy = frozenset(
        key
        for key, predictor in model.predictors.items()
        if predictor.role != "family"
        and (own := model.outcome_of(key)).dispersion
        and not own.family.discrete
    )
    return RowInformation(model.scope(model.table), slopes, curvatures, noisy)
