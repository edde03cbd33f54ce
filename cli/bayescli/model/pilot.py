"""Default priors, widened to reach what the data insist on.

Under most links, and under censoring or truncation, the outcome's spread does not show how large the
parameters are. A pilot fit does: the mode under Cauchy priors, with no group effects.
"""

import math
from dataclasses import replace

import numpy as np

from bayescli.families.links import IDENTITY, Link
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Layout
from bayescli.parameters.prior import WIDTH, Prior

_MOST_ROWS, _MOST_PARAMETERS, _MOST_STEPS = 4000, 200, 60
_STEP_LENGTHS = 2.0 ** np.arange(-9, 4)
_NEGLIGIBLE_GAIN = 0.01
# Under separation the standard error comes from the prior, and is 0.7 of the estimate: so nothing widens.
_DOUBT = 1.5
# Narrower pulls several strong effects in together; wider lets them overshoot, as a flat prior does.
_REACH = 1.5


def with_widened_defaults(model: Model) -> Model:
    spaces = [outcome.namespace for outcome in model.outcomes]
    for space in dict.fromkeys(spaces):
        observed = [seen for seen, own in zip(model.rows.outcomes, spaces, strict=True) if own == space]
        if layout := _widened(model.by_outcome[spaces.index(space)].observing(observed)):
            model = replace(model, layout=layout)
    return model


def _widened(model: Model) -> Layout | None:
    """For a lone outcome, or the columns of one whole."""
    if model.outcome.family.multimodal:
        return None
    places = [("b", n) for key in model.predictors for n in model.coefficients.places[key]]
    if level := model.outcome.intercept_block:
        places += [(level, n) for n in range(len(model.layout[level].priors))]
    places = [(key, n) for key, n in places if model.layout[key].priors[n].free]
    priors = [model.layout[key].priors[n] for key, n in places]
    if len(priors) > _MOST_PARAMETERS or not any(p.name == "student_t" and not p.key for p in priors):
        return None
    places += [(key, 0) for key, block in model.family_layout.items() if block.priors[0].name != "constant"]
    pilot = _Pilot(*_thinned(model), places)
    centres = np.append([prior.start() for prior in priors], pilot.start[len(priors) :])
    spreads = np.array([min(prior.spread, 1e6) for prior in priors] + [WIDTH] * (len(places) - len(priors)))
    estimates, errors = pilot.mode(centres, spreads)
    if censored := model.rows.outcomes[0].censored.any():
        # The outcome's own mean is then no guess at the intercept: even a doubtful estimate is better.
        own = [key == "b" and bool(model.b.constant[n]) for key, n in places]
        estimates[own], errors[own] = centres[own] + (estimates - centres)[own] * WIDTH / _REACH, 0
    nearest = np.clip(centres, estimates - _DOUBT * errors, estimates + _DOUBT * errors).tolist()
    widened = {key: list(block.priors) for key, block in model.layout.items()}
    for (key, n), value in zip(places, nearest, strict=True):
        widened[key][n] = _reaching(widened[key][n], value)
    for (key, n), estimate in zip(places, estimates.tolist(), strict=True):
        # With few rows seen, a prior that is level in sigma itself leads all the estimates too high.
        if censored and (prior := widened[key][n]).name == "exponential" and not prior.key:
            widened[key][n] = replace(prior, name="lognormal", arguments=(estimate, 2.0))
    return {key: replace(block, priors=tuple(widened[key])) for key, block in model.layout.items()}


def _reaching(prior: Prior, value: float) -> Prior:
    """`value` is on the scale of the parameter's link."""
    if not prior.key and prior.name in ("normal", "student_t", "lognormal"):
        *others, centre, scale = prior.arguments
        reach = abs(value - centre) * (_REACH if prior.name == "student_t" else WIDTH)
        return replace(prior, arguments=(*others, centre, max(scale, reach)))
    if not prior.key and prior.name == "exponential":
        return replace(prior, arguments=(min(prior.arguments[0], math.exp(-value)),))
    return prior


def _thinned(model: Model) -> tuple[Model, Floats]:
    """Some rows, and the weight of each. Rare events and the few uncensored rows are all kept."""
    observed = model.rows.outcomes[0]
    if len(observed) <= _MOST_ROWS:
        return model, observed.row_weights
    counts = np.clip(observed.y, 0, 100) * model.outcome.family.discrete
    sizes = np.bincount(kinds := (observed.row_censoring + 1 + 4 * counts).astype(np.intp))
    chances = np.minimum(_MOST_ROWS / np.count_nonzero(sizes) / sizes[kinds], 1)
    order = np.argsort(kinds, kind="stable")
    kept = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
    return replace(model, rows=model.rows.take(kept)), observed.row_weights[kept] / chances[kept]


@immutable(eq=False)
class _Pilot:
    """A point has a value for each of `places` in the blocks, on the scale of its link if it has one."""

    model: Model
    weights: Floats
    places: list[tuple[str, int]]

    @property
    def start(self) -> Floats:
        return np.array([self._link(key).forward(self.model.layout[key].start[n]) for key, n in self.places])

    @np.errstate(all="ignore")
    def mode(self, centres: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        """With its standard errors. The rows' scores stand in for second derivatives, as in BHHH."""
        point = self.start
        errors, nudges = np.full(len(point), np.inf), np.eye(len(point) + 1, len(point), -1) * 1e-7 * spreads
        for _ in range(_MOST_STEPS):
            rows = self._log_likelihoods(point + nudges)
            scores, distances = (rows[1:] - rows[0]) / 1e-7, (point - centres) / spreads
            pull = 2 / (1 + distances**2)
            information = (scores * self.weights) @ scores.T + np.diag(pull)
            if not np.isfinite(information).all():
                break
            covariance = np.linalg.pinv(information, hermitian=True)
            errors = spreads * np.sqrt(np.abs(np.diag(covariance)))
            step = spreads * (covariance @ (scores @ self.weights - pull * distances))
            tried = point + np.append(0, _STEP_LENGTHS)[:, None] * step
            heights = self._log_likelihoods(tried) @ self.weights
            heights -= np.log1p(((tried - centres) / spreads) ** 2).sum(axis=1)
            point = tried[best := np.nan_to_num(heights, nan=-np.inf).argmax()]
            if not heights[best] - heights[0] > _NEGLIGIBLE_GAIN:
                break
        return point, errors

    def _log_likelihoods(self, points: Floats) -> Floats:
        """Shaped (points, rows)."""
        model, moving = self.model, {"b", *(key for key, _ in self.places)}
        blocks = model.start | {key: np.tile(model.start[key], len(points)) for key in moving}
        for (key, n), row in zip(self.places, points.T, strict=True):
            blocks[key][n] = self._link(key).inverse(row)
        values = model.values_on(model.centred, blocks)
        rows = model.outcome.plain_log_likelihood(model.rows.outcomes, values)
        return np.where(self.weights > 0, rows, 0)

    def _link(self, key: str) -> Link:
        return self.model.links.get(key, IDENTITY)
