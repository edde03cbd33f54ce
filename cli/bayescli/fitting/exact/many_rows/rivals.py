"""Other modes, which no proposal about one peak would find. NUTS's own climbs seek them, on a few rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.peak import Density, Peak
from bayescli.fitting.modes.conflicts import contestable
from bayescli.fitting.modes.starts import Starts
from bayescli.fitting.target import Target
from bayescli.fitting.tuning.approximation import Approximator
from bayescli.fitting.tuning.coordinates import posterior_tuning
from bayescli.model.model import Model
from bayescli.model.program import observation_model
from bayescli.parameters.blocks import Blocks

_MOST_ROWS = 2000
_NO_RIVAL = 20.0  # in log density
_CONFLICT, _OUTWEIGHED = 3.0, 0.5  # in a prior's spreads
_UNDEFINED = (RuntimeError, np.linalg.LinAlgError)  # as a model may be at a start


def unrivalled(density: Density, peak: Peak, rng: np.random.Generator) -> Peak:
    """This peak, or another that holds all the mass."""
    if not _may_have_rivals(density, peak):
        return peak
    for rival in chain(_through_outliers(density, peak, rng), _of_few_rows(density, peak, rng)):
        if rival.log_mass > peak.log_mass + _NO_RIVAL:
            return unrivalled(density, rival, rng)
        if not peak.holds(rival.position) and rival.log_mass > peak.log_mass - _NO_RIVAL:
            raise InDoubt("the posterior may have more than one mode")
    return peak


def _through_outliers(density: Density, peak: Peak, rng: np.random.Generator) -> Iterator[Peak]:
    """On all the rows, since a share of them would seldom have those of a rare label."""
    point = density.point(peak.position)
    for b in Starts(density.main.model, rng).through_outliers(point):
        with suppress(*_UNDEFINED):
            yield density.climb(density.main.position({**point, "b": b[:, None]}), (peak,))


def _of_few_rows(density: Density, peak: Peak, rng: np.random.Generator) -> Iterator[Peak]:
    """Each new peak of theirs is climbed again on all."""
    model = _thinned(density.main.model, rng)
    few = replace(density, likelihood=RowSum.of(model, density.likelihood.pool))
    try:
        first = few.climb(peak.position).position
        ends = [density.main.position(each) for each in _climbs(model, density.point(first), rng)]
    except _UNDEFINED:
        raise InDoubt("it could not search for other modes") from None
    known: tuple[Peak, ...] = ()
    for end in (first, *ends):
        try:
            if (found := few.climb(end, known)) in known:
                continue
            known, rival = (*known, found), density.climb(found.position, (peak,))
        except InDoubt:
            if density.height(end) < peak.height - _NO_RIVAL:
                continue
            raise
        yield rival


def _may_have_rivals(density: Density, peak: Peak) -> bool:
    model = density.main.model
    if not peak.concave or any(each.family.tails == "power" for each in model.outcomes):
        return True
    if any(each.other_starts(model.layout) for each in model.components):
        return True
    if not (stated := {n: model.b.priors[n] for n in contestable(model)}):
        return False
    # A stated prior makes no mode of its own if it agrees with the data, and they outweigh it.
    b = density.scored(np.vstack([peak.position, peak.position + peak.root.T])).variables["b"]
    spreads = np.linalg.norm(b[1:] - b[0], axis=0)
    return any(
        abs(b[0, n] - prior.start()) > _CONFLICT * prior.spread or spreads[n] > _OUTWEIGHED * prior.spread
        for n, prior in stated.items()
    )


def _thinned(model: Model, rng: np.random.Generator) -> Model:
    """Its rows weigh as much against the priors as all did."""
    distinct = model.rows.distinct
    count, weights = len(distinct.rows), distinct.weights
    some = np.sort(rng.choice(count, min(count, _MOST_ROWS), replace=False))
    return replace(model, rows=distinct.rows.take(some).weighted(weights[some] * count / len(some)))


def _climbs(model: Model, peak: Blocks, rng: np.random.Generator) -> Iterator[Blocks]:
    """Where they end. Newton's long steps would leap from a start's own basin to the widest."""
    approximator = Approximator(model)
    tuning = posterior_tuning(approximator, approximator.near(peak))
    target = Target(model, observation_model(model, safe=True), tuning)
    for move in Starts(model, rng).moves(peak):
        with suppress(*_UNDEFINED):
            yield target.point(target.climb(target.position(move(peak)), roughly=True))
