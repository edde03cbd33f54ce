"""Scores from a few of the draws, for the rows of a large table that sway the fit only slightly.

The draws are weighted so that they have the means that all the draws have: of each parameter, of the distance
from the centre, and of the log density. This is regression on control variates. What is left of a row's error
is a small share of its p_loo, which is itself small.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.slicing import evenly_spaced

# Rows times draws, the least draws, and the least for each parameter. The first try must settle the total
# log-likelihood. The second need not: its error in the total elpd, sqrt(parameters / (2 * draws)), is small.
_TRIES = (1_000_000, 125, 6), (200_000_000, 250, 10)
_MOST_SHARE_OF_DRAWS = 0.5
_MOST_UNFORESEEN = 0.01  # of a variance
_ROUNDING = 1e-10


@immutable(eq=False)
class FewDraws:
    """`controls` is shaped (all draws, controls). The first is 1, and the others have a mean of 0."""

    places: Indices
    controls: Floats
    is_enough: bool

    @cached_property
    def _regression(self) -> Floats:
        return np.linalg.pinv(self.controls[self.places], rcond=_ROUNDING**0.5)

    @cached_property
    def _is_sound(self) -> bool:
        """A control that varies in few of the draws can make the weights wild."""
        found = self._regression[0]
        return bool(abs(found.sum() - 1) < _ROUNDING and len(found) * found @ found < 2)

    @cached_property
    def weights(self) -> Floats:
        """They sum to 1."""
        return self._regression[0] if self._is_sound else np.full(len(self.places), 1 / len(self.places))

    def in_every_draw(self, values: Floats) -> Floats:
        """A figure that is known in these draws. It is NaN in the others, unless the controls settle it."""
        if self._is_sound and np.isfinite(values).all():
            foreseen = values[0] + self.controls @ (self._regression @ (values - values[0]))
            missed, freedom = values - foreseen[self.places], len(values) - self.controls.shape[1]
            if missed @ missed <= _MOST_UNFORESEEN * freedom * values.var():
                return foreseen
        known = np.full(len(self.controls), np.nan)
        known[self.places] = values
        return known


def few_draws(posterior: Posterior, rows: int) -> Iterator[FewDraws]:
    """Ever more of them, as long as that saves time."""
    parameters, controls = sum(map(len, posterior.blocks.values())), None
    counts = [max(affordable // rows, least, each * parameters) for affordable, least, each in _TRIES]
    for count in counts:
        if count <= _MOST_SHARE_OF_DRAWS * posterior.draws:
            controls = _controls(posterior) if controls is None else controls
            yield FewDraws(evenly_spaced(count, posterior.draws), controls, count == counts[-1])


def _controls(posterior: Posterior) -> Floats:
    white = _whitened(np.concatenate(list(posterior.blocks.values()), dtype=float))
    likelihood = posterior.sampler["lp__"].ravel() - sum(posterior.log_priors.values())
    others = _whitened(np.array([np.square(white).sum(axis=0), likelihood]))
    return np.vstack([np.ones(posterior.draws), white, others]).T


@np.errstate(all="ignore")
def _whitened(draws: Floats) -> Floats:
    """Uncorrelated combinations of the lines, each with a mean of 0 and an sd of 1."""
    scaled = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    scaled = scaled[np.isfinite(scaled).all(axis=1) & (np.ptp(draws, axis=1) > 0)]
    variances, axes = np.linalg.eigh(scaled @ scaled.T / draws.shape[1])
    kept = variances > _ROUNDING
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ scaled


def slight_scores(weights: Floats, likelihood: Floats, mean: Floats, shares: Floats | None) -> list[Floats]:
    """Each row's mean without it, elpd and p_loo, and how far its log-likelihood strays from its own mean.

    Where that is not far, three cumulants give what importance sampling would.
    """
    # Measured from one draw, the weighted sums lose no digits in single precision.
    weights, share = weights.astype(likelihood.dtype), 1 if shares is None else shares
    change, moved = (np.subtract(each, each[:, :1], order="C") for each in (likelihood, mean))
    level, shift = change @ weights, moved @ weights
    change -= level[:, None]
    power = np.square(change)
    variance, reach = power @ weights, np.sqrt(power.max(axis=1))
    moved *= weights
    shift += share**2 / 2 * (np.vecdot(moved, power) - shift * variance) - share * np.vecdot(moved, change)
    power *= change
    skew = power @ weights
    p_loo = share * variance + share * (1 - share) / 2 * skew
    elpd = likelihood[:, 0].astype(float) + (level + variance / 2 + skew / 6 - p_loo)
    return [mean[:, 0] + shift, elpd, p_loo, reach]
