"""The posterior's mode and its curvature there, by Newton's method."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from bayescli.families.slopes import Slopes
from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.tuning.approximation import inverse_root
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.program import point_of
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks

_MOST_STEPS, _FEW_HALVINGS, _MOST_HALVINGS = 50, 3, 25
_SHELF = 1.5  # in sds
_NEGLIGIBLE_GAIN, _SMALL_GAIN = 0.02, 1.0
_FEW_ROWS, _THINNING = 2000, 16
_NUDGE, _SHARED_STEP, _WIDEST_STEP = 1e-6, 1e-4, 0.05
_NARROWEST = 1e-4  # as a share of the widest step
_BENDING_STEP, _MOST_BENDS = 1e-3, 2000
_PAIRS_AT_ONCE = 128
_SAME_PEAK = 1.0  # in squared sds


@immutable(eq=False)
class Scored:
    """Positions with all that the priors' program says of them. `log_prior` includes the Jacobian."""

    log_prior: Floats
    variables: dict[str, Floats]
    coefficients: Floats


@immutable(eq=False)
class Peak:
    """`root` times its transpose is the covariance, and `rates` is the coefficients' Jacobian.

    `concave` says whether every row's log-likelihood is so in its predictors.
    """

    position: Floats
    height: float
    root: Floats
    coefficients: Floats
    rates: Floats
    concave: bool

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.root)[1])

    def holds(self, position: Floats) -> bool:
        return bool((np.linalg.solve(self.root, position - self.position) ** 2).sum() < _SAME_PEAK)


@immutable(eq=False)
class Density:
    """The log posterior, at positions shaped (positions, size)."""

    main: MainParameters
    likelihood: RowSum

    @np.errstate(all="ignore")
    def scored(self, positions: Floats) -> Scored:
        variables, log_prior = self.main.variables_and_log_prior(positions)
        layout = self.main.model.layout.items()
        nothing = np.empty((len(positions), 0))
        blocks = {key: block.read(variables.get(key, nothing)) for key, block in layout}
        return Scored(log_prior, variables, self.likelihood.inputs.coefficients(blocks))

    def heights(self, positions: Floats, total: Callable[[Floats], Floats] | None = None) -> Floats:
        """`total` may stand in for the likelihood's."""
        scored = self.scored(positions)
        return scored.log_prior + (total or self.likelihood.total)(scored.coefficients)

    def point(self, position: Floats) -> Blocks:
        return point_of(self.main.model, self.main.built.constrain(position))

    def peak(self, rng: np.random.Generator) -> Peak:
        """Most steps are taken on a share of the rows."""
        model, count = self.main.model, len(self.likelihood)
        start = self.main.position(model.start)
        if count > 4 * _FEW_ROWS:
            with suppress(InDoubt):
                some = np.sort(rng.choice(count, max(_FEW_ROWS, count // _THINNING), replace=False))
                rough = replace(self, likelihood=self.likelihood.take(some)).climb(start).position
                start = rough if self.height(rough) > -np.inf else start
        return self.climb(start)

    @np.errstate(all="ignore")
    def climb(self, position: Floats, known: tuple[Peak, ...] = ()) -> Peak:
        """It ends early at any peak that is `known`."""
        steps = self._widest_steps
        for _ in range(_MOST_STEPS):
            if reached := next((each for each in known if each.holds(position)), None):
                return reached
            peak, slope = self._quadratic(position, steps)
            step = peak.root @ (peak.root.T @ slope)
            gain = slope @ step / 2
            halvings = (
                0 if gain < _NEGLIGIBLE_GAIN else _FEW_HALVINGS if gain < _SMALL_GAIN else _MOST_HALVINGS
            )
            tried = (position + step / 2**n for n in range(halvings))
            better = next((each for each in tried if self.height(each) > peak.height), None)
            if better is None and gain >= _SMALL_GAIN:
                break
            if better is None and (better := self._off_a_shelf(peak)) is None:
                return peak
            position, steps = better, self._steps_at(peak)
        raise InDoubt("it found no mode")

    def _off_a_shelf(self, peak: Peak) -> Floats | None:
        """A higher position close by, if the slope vanishes where there is no peak, as for no skew."""
        moves = (peak.rates @ peak.root)[self.likelihood.inputs.first_shared :]
        moves = moves[moves.any(axis=1)]
        if not len(moves):
            return None
        ridges = _SHELF * moves / np.linalg.norm(moves, axis=1, keepdims=True) @ peak.root.T
        heights = self.heights(tried := peak.position + np.vstack([ridges, -ridges]))
        return tried[heights.argmax()] if heights.max() > peak.height else None

    def height(self, position: Floats) -> float:
        with suppress(InDoubt):
            return float(self.heights(position[None])[0])
        return -np.inf

    @cached_property
    def _widest_steps(self) -> Floats:
        """For finite differences in each input."""
        model, inputs = self.main.model, self.likelihood.inputs
        spreads = {
            key: outcome.scale(seen.take(slice(None, None, 1 + len(seen) // _FEW_ROWS)), 0.0)[1]
            for outcome, seen in zip(model.outcomes, self.likelihood.rows.outcomes, strict=True)
            for key in outcome.mean_keys
        }
        own = [_WIDEST_STEP * spreads.get(key, 1) for key in inputs.units]
        return np.array(own + [_SHARED_STEP] * len(inputs.shared))

    def _steps_at(self, peak: Peak) -> Floats:
        """Two posterior sds of a predictor, which see past the kink of a density such as Laplace's."""
        some = self.likelihood.take(slice(None, None, 1 + len(self.likelihood) // 100))
        moves = some.inputs.values(some.columns, peak.rates @ peak.root)
        spreads = np.array([np.sqrt((each**2).sum(axis=1).mean()) for each in moves])
        return np.clip(2 * spreads, _NARROWEST * self._widest_steps, self._widest_steps)

    def _quadratic(self, position: Floats, steps: Floats) -> tuple[Peak, Floats]:
        """The density about a position, as if that were the peak; and its slope."""
        nudges = _NUDGE * (np.abs(position) + 1e-3)
        nudged = np.vstack([position, position + np.diag(nudges)])
        scored = self.scored(nudged)
        here = scored.coefficients[:, :1]
        rates = (scored.coefficients[:, 1:] - here) / nudges
        slopes = np.array([self.main.built.density(each)[1] for each in nudged])
        parts = self.likelihood.in_blocks(lambda block: _derivatives(block, here, steps), 2 * len(steps) + 1)
        height, slope, curvature, convex = reduce(lambda *pair: tuple(map(add, *pair)), parts)
        precision = -rates.T @ curvature @ rates - (slopes[1:] - slopes[0]) / nudges[:, None]
        precision -= self._bending(position, slope)
        if not (np.isfinite(height) and np.isfinite(precision).all()):
            if np.isfinite(height) and (steps > _NARROWEST * self._widest_steps).any():
                return self._quadratic(
                    position, steps / 30
                )  # a step may have crossed the end of a link's range
            raise InDoubt("the density is not smooth where it looked for the mode")
        peak = Peak(position, height + scored.log_prior[0], inverse_root(precision), here, rates, not convex)
        return peak, slope @ rates + slopes[0]

    def _bending(self, position: Floats, slope: Floats) -> Floats:
        """The curvature that comes of bounds, orders and simplexes, which bend the coefficients' paths."""
        steps = _BENDING_STEP * np.eye(size := len(position))
        found = self.scored(np.vstack([position, position + steps, position - steps])).coefficients
        here, up, down = np.hsplit(found, [1, 1 + size])
        is_bent = np.abs(up + down - 2 * here) > 1e-6 * np.abs(up - down) + 1e-12 * np.abs(here)
        bent, bending = np.flatnonzero(is_bent.any(axis=0)), np.zeros((size, size))
        if 0 < len(bent) * size <= _MOST_BENDS:
            pairs = (position + steps[bent, None] + steps).reshape(-1, size)
            both = (slope @ (self.scored(pairs).coefficients - here)).reshape(-1, size)
            bending[bent] = both - (slope @ (up - here))[bent, None] - slope @ (up - here)
            bending[:, bent] = bending[bent].T
        bending[bent, bent] = (slope @ (up + down - 2 * here))[bent]
        return bending / _BENDING_STEP**2


def _derivatives(block: RowSum, at: Floats, steps: Floats) -> tuple[float, Floats, Floats, int]:
    """The log-likelihood, its gradient and Hessian in the coefficients, and how many rows are convex."""
    inputs, count = block.inputs, len(steps)
    values, unit = inputs.values(block.columns, at), np.eye(count)
    if known := inputs.slopes(block.rows, values, block.counts):
        return float(block.counts @ block.of_each_row(at)[:, 0]), *_of_softmax(block, known), 0

    def moved(signs: Floats) -> Floats:
        there = [own + step * sign for own, step, sign in zip(values, steps, signs.T, strict=True)]
        return inputs.log_likelihood(block.rows, there) * block.counts[:, None]

    here, up, down = np.hsplit(moved(np.vstack([np.zeros(count), unit, -unit])), [1, 1 + count])
    columns = [np.broadcast_to(own, (len(block), own.shape[1])) for own in block.columns]
    gradient = np.concatenate([(up - down)[:, k] @ columns[k] / (2 * steps[k]) for k in range(count)])
    hessian, bends = np.zeros((len(at), len(at))), up + down - 2 * here
    # Many pairs go together, as what a family works out from the rows alone may be most of its cost.
    first, second = np.triu_indices(count, 1)
    pairs = [
        moved(unit[first[some]] + unit[second[some]]) for some in line_blocks(len(first), 1, _PAIRS_AT_ONCE)
    ]
    twists, predictors = (
        np.hstack([bends[:, :0], *pairs]) - up[:, first] - up[:, second] + here,
        len(inputs.units),
    )
    for k, own in enumerate(inputs.places):
        seconds = np.hstack([bends[:, [k]], twists[:, first == k]]) / (steps[k] * steps[k:])
        parts = [(columns[k].T * seconds[:, m - k]) @ columns[m] for m in range(k, predictors)]
        line = np.hstack([*parts, columns[k].T @ seconds[:, len(parts) :]])
        hessian[own, own.start :], hessian[own.start :, own] = line, line.T
    convex = bends[:, :predictors] > 1e-11 * (np.abs(here) + block.counts[:, None])
    return here.sum(), gradient, hessian, int(convex.sum())


def _of_softmax(block: RowSum, slopes: Slopes) -> tuple[Floats, Floats]:
    """The gradient and Hessian. One product gives the curvature between all pairs of categories."""
    columns, gradients = dict(zip(block.inputs.units, block.columns, strict=True)), slopes.gradients
    shares = np.hstack([own * slopes.chances[key][:, None] for key, own in columns.items()])
    weighted = shares.T * slopes.weights
    hessian = weighted @ shares
    for own, places in zip(block.columns, block.inputs.places, strict=True):
        hessian[places, places] -= weighted[places] @ own
    return np.concatenate([gradients[key] @ own for key, own in columns.items()]), hessian
