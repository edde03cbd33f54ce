"""Starts for a nonlinear formula with many peaks, such as one with an unknown period.

Thousands of values across the priors are scored at once, each with the best values of the coefficients that
the formula is linear in. For a period, that is a periodogram.
"""

from functools import cached_property

import numpy as np

from bayescli.fitting.tuning.derivatives import RowLikelihood
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks

_EVALUATIONS = 120_000_000
_LEAST_POINTS, _MOST_POINTS, _POINTS_FOR_A_ROW = 500, 20_000, 25
_VALUES_AT_ONCE = 100_000
_PEAKS_KEPT = 10


def across_priors(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """A Latin hypercube of coefficients, shaped (coefficients, count)."""
    priors = model.b.priors
    return np.array([p.across((rng.permutation(count) + rng.random(count)) / count) for p in priors])


@immutable(eq=False)
class ProfileScan:
    """The rows' log-likelihood is taken as the parabola that it is near `point`."""

    model: Model
    point: Blocks
    rng: np.random.Generator

    @cached_property
    def scans(self) -> list[list[int]]:
        """Each coefficient that is not linear, and then all of them."""
        others = [n for n in np.flatnonzero(self._spreads).tolist() if n not in self._linear]
        return [[place] for place in others] + [others] * (len(others) > 1)

    def peaks(self, places: list[int]) -> Floats:
        """A row of coefficients for each."""
        rows, scans = len(self.model.rows), max(len(self.scans), 1)
        count = min(_POINTS_FOR_A_ROW * rows, _EVALUATIONS // (rows * (len(self._linear) + 1) * scans))
        b = np.tile(self.point["b"], count := int(np.clip(count, _LEAST_POINTS, _MOST_POINTS)))
        b[places] = across_priors(self.model, count, self.rng)[places]
        b = b[:, b[places[0]].argsort()]
        misfits = [self._profiled(b[:, some]) for some in line_blocks(count, rows, _VALUES_AT_ONCE)]
        return b.T[_lowest_dips(np.concatenate(misfits))]

    @np.errstate(all="ignore")
    def _predictor(self, b: Floats) -> Floats:
        blocks = {key: self.point[key] for key in self.model.layout} | {"b": b}
        found = self.model.values_on(self.model.centred, blocks).predictor()
        return np.broadcast_to(found, (b.shape[1], len(self.model.rows)))

    @cached_property
    def _spreads(self) -> Floats:
        """0 for the coefficients of another outcome."""
        priors, places = self.model.b.priors, self.model.coefficients.places
        own = np.isin(range(len(priors)), [place for key in self.model.predictors for place in places[key]])
        return np.nan_to_num([prior.spread for prior in priors], posinf=1e3) * own

    @cached_property
    def _linear(self) -> list[int]:
        """As many coefficients as the formula is linear in together."""
        linear: list[int] = []
        for place in np.flatnonzero(self._spreads).tolist():
            step = np.zeros_like(self._spreads)
            step[[*linear, place]] = self.rng.uniform(0.5, 1, len(linear) + 1)
            below, here, above = self._predictor(self.point["b"] + np.outer(step * self._spreads, [-1, 0, 1]))
            if np.abs(below + above - 2 * here).max() < 1e-9 * np.abs(above - below).max():
                linear.append(place)
        return linear

    @cached_property
    def _working_outcome(self) -> tuple[Floats, Floats]:
        """And the root of each row's weight."""
        likelihood = RowLikelihood(self.model, self.model.centred, np.ones(len(self.model.rows)))
        derivatives, mean = likelihood.derivatives(self.point), self.model.outcome.key("mu")
        curvatures = derivatives.hessians[mean, mean]
        steps = derivatives.gradients[mean] / np.where(curvatures > 0, curvatures, np.inf)
        return self._predictor(self.point["b"])[0] + steps, np.sqrt(curvatures)

    @np.errstate(all="ignore")
    def _profiled(self, b: Floats) -> Floats:
        """Moves the linear coefficients in `b` to their best, and gives each point's misfit there."""
        (outcome, roots), here, linear = self._working_outcome, self._predictor(b), self._linear
        residuals = (outcome - here) * roots
        if linear:
            steps = np.diag(self._spreads)[linear, :, None]
            columns = np.stack([(self._predictor(b + step) - here) * roots for step in steps], axis=1)
            products = np.nan_to_num(columns @ columns.mT, posinf=0, neginf=0)
            products += (
                np.eye(len(linear)) * (1 + 1e-12 * np.trace(products, axis1=1, axis2=2))[:, None, None]
            )
            changes = np.linalg.solve(products, columns @ residuals[..., None])[..., 0]
            priors, spreads = (
                [self.model.b.priors[n] for n in linear],
                self._spreads[linear],
            )
            lower, upper = np.array([(prior.lower, prior.upper) for prior in priors]).T
            best = np.clip(b[linear].T + changes * spreads, lower + 1e-6 * spreads, upper - 1e-6 * spreads)
            residuals -= (((best - b[linear].T) / spreads)[:, None] @ columns)[:, 0]
            b[linear] = best.T
        return np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)


def _lowest_dips(misfits: Floats) -> Indices:
    padded = np.pad(misfits, 1, constant_values=np.inf)
    dips = np.flatnonzero((misfits < padded[:-2]) & (misfits <= padded[2:]))
    return dips[misfits[dips].argsort()[:_PEAKS_KEPT]]
