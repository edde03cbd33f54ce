"""A normal approximation to the coefficients and effects, given the rest. It only guides tuning."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayescli.factored_matrix import cross_products
from bayescli.fitting.tuning.derivatives import Derivatives, RowLikelihood, averaged
from bayescli.fitting.tuning.discrimination import discrimination_keys
from bayescli.fitting.tuning.effect_equations import EffectEquations, effect_slices, in_bases, sparse_designs
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.parameters.prior import Prior

_MOST_STEPS = 15
_MOST_HALVINGS = 12
_NEGLIGIBLE_GAIN = 0.02


@immutable(eq=False)
class Approximation:
    """At `point`. Its fixed values are the coefficients, then the mean of each block for an intercept.

    `precision` is theirs with the effects integrated out, and the effects move by `-response` times any
    change in them. `steps` is Newton's, for the fixed values and for the effects; `gain` is what it promises.
    """

    point: Blocks
    precision: Floats
    response: Floats
    equations: EffectEquations | None
    steps: tuple[Floats, Floats]
    gain: float


@immutable(eq=False)
class Approximator:
    """Takes each prior as normal, and holds still the coefficients that are fixed, bounded or shrunk."""

    model: Model
    prior_weight: float = 1.0

    def near(self, point: Blocks) -> Approximation:
        """At the mode, found by Newton's method from `point`. Under a discrimination, at `point`."""
        approximation = self.at(point)
        for _ in range(0 if discrimination_keys(self.model) else _MOST_STEPS):
            if approximation.gain < _NEGLIGIBLE_GAIN or (better := self._improved(approximation)) is None:
                break
            approximation = self.at(better)
        return approximation

    def fixed_values(self, point: Blocks) -> Floats:
        return np.append(point["b"], [point[key].mean() for key in self.intercept_blocks])

    def effect_values(self, point: Blocks) -> Floats:
        return np.vstack([np.empty((0, 1)), *(point[effects.key("r")] for effects in self.model.effects)])

    @cached_property
    def moving(self) -> np.ndarray:
        """The positions of the fixed values that are free."""
        return np.flatnonzero([prior.free for prior in self._priors])

    @cached_property
    def _stepping(self) -> np.ndarray:
        """Beside effects, a dispersion's intercept stays: their joint mode may fit every row exactly."""
        levels = self.family_intercepts
        return np.setdiff1d(self.moving, levels) if self.model.effects else self.moving

    @cached_property
    def _priors(self) -> list[Prior]:
        return [*self.model.b.priors, *(self.model.layout[key].priors[0] for key in self.intercept_blocks)]

    @property
    def intercept_blocks(self) -> dict[str, str]:
        """And the key of the mean that each belongs to."""
        return {each.intercept_block: each.key("mu") for each in self.model.outcomes if each.intercept_block}

    @cached_property
    def family_intercepts(self) -> list[int]:
        """Their places among the coefficients, in the formulas for parameters such as sigma."""
        own = (p for p in self.model.predictors.values() if p.role == "family" and p.expansion.intercept)
        return [self.model.coefficients.places[p.key].start for p in own if not p.intercept_block]

    @cached_property
    def _normal_priors(self) -> tuple[Floats, Floats]:
        centres = np.array([prior.start() for prior in self._priors])
        precisions = np.array([prior.spread**-2.0 if prior.free else 0.0 for prior in self._priors])
        return centres, self.prior_weight * precisions

    @cached_property
    def likelihood(self) -> RowLikelihood:
        return RowLikelihood(self.model, self.model.centred.distinct.rows, self.model.rows.distinct.counts)

    @cached_property
    def _columns(self) -> list[tuple[str, Floats, slice]]:
        rows, term = self.likelihood.rows, self.model.coefficients
        columns = [
            (k, rows.designs[k][term].values, slice(own.start, own.stop)) for k, own in term.places.items()
        ]
        levels = enumerate(self.intercept_blocks.values(), term.size)
        return columns + [(key, np.full((len(rows), 1), -1.0), slice(n, n + 1)) for n, key in levels]

    @cached_property
    def _sparse(self) -> dict[str, Any]:
        return sparse_designs(self.model, self.likelihood.rows)

    def over(self, points: Sequence[Blocks]) -> Approximation:
        """From draws of the posterior. Their mean slope and curvature suit its bulk better than a mode's."""
        mean = {key: np.mean([point[key] for point in points], axis=0) for key in self.model.layout}
        return self.at(mean, averaged(map(self.likelihood.derivatives, points)))

    def at(self, point: Blocks, derivatives: Derivatives | None = None) -> Approximation:
        derivatives, effects = derivatives or self.likelihood.derivatives(point), self.effect_values(point)
        slope, precision, crossed = self._fixed_equations(derivatives, point)
        response, drift, gain, equations = crossed, crossed.sum(axis=1), 0.0, None
        if self.model.effects:
            equations = EffectEquations(effect_slices(self.model), self._sparse, derivatives, point)
            effect_slope = equations.slope - equations.by_group(equations.prior_precision, effects)[:, 0]
            solved = equations.solve(np.column_stack([crossed, effect_slope]))
            response, drift = solved[:, :-1], solved[:, -1]
            slope, precision, gain = (
                slope - crossed.T @ drift,
                precision - crossed.T @ response,
                float(effect_slope @ drift),
            )
        step = np.zeros_like(slope)
        root = inverse_root(precision[np.ix_(self._stepping, self._stepping)])
        step[self._stepping] = root @ (root.T @ slope[self._stepping])
        return Approximation(
            point,
            precision,
            response,
            equations,
            (step, drift - response @ step),
            (gain + float(slope @ step)) / 2,
        )

    def _fixed_equations(self, derivatives: Derivatives, point: Blocks) -> tuple[Floats, Floats, Floats]:
        """The slope and curvature in the fixed values, and the curvature between the effects and them."""
        centres, precisions = self._normal_priors
        slope, precision = precisions * (centres - self.fixed_values(point)), np.diag(precisions)
        crossed = np.zeros((len(self.effect_values(point)), len(centres)))
        for key, matrix, own in self._columns:
            slope[own] += derivatives.gradients[key] @ matrix
            for other in (other for first, other in derivatives.hessians if first == key):
                weighted = derivatives.times(other, key, matrix)
                for _, columns, theirs in (each for each in self._columns if each[0] == other):
                    precision[theirs, own] += cross_products(columns, weighted)
                if other in self._sparse:
                    crossed[:, own] += cross_products(self._sparse[other], weighted)
        return slope, precision, in_bases(effect_slices(self.model), crossed)

    def _improved(self, approximation: Approximation) -> Blocks | None:
        before = self._height(approximation.point, approximation)
        for halvings in range(_MOST_HALVINGS):
            moved = self._moved(approximation.point, *(step / 2**halvings for step in approximation.steps))
            if self._height(moved, approximation) > before:
                return moved
        return None

    @np.errstate(all="ignore")
    def _height(self, point: Blocks, approximation: Approximation) -> float:
        centres, precisions = self._normal_priors
        penalty = precisions @ (self.fixed_values(point) - centres) ** 2
        if equations := approximation.equations:
            effects = self.effect_values(point)
            penalty += (effects * equations.by_group(equations.prior_precision, effects)).sum()
        return self.likelihood.total(point) - float(penalty) / 2

    def _moved(self, point: Blocks, fixed: Floats, effects: Floats) -> Blocks:
        steps = {"b": fixed[: (count := len(point["b"]))]}
        steps |= {key: fixed[n : n + 1] for n, key in enumerate(self.intercept_blocks, count)}
        steps |= {each.key("r"): effects[own] for each, own in effect_slices(self.model).items()}
        return {key: block + steps[key][:, None] if key in steps else block for key, block in point.items()}


def inverse_root(precision: Floats) -> Floats:
    """A matrix whose product with its transpose is the covariance. Directions with no curvature get some."""
    diagonal = np.abs(np.diag(precision))
    scales = np.where(diagonal > 0, diagonal, 1) ** -0.5
    values, vectors = np.linalg.eigh((precision + precision.T) / 2 * np.outer(scales, scales))
    spreads = np.where(np.abs(values) > 1e-13, np.abs(values), 1) ** -0.5
    # The symmetric root, which unlike the eigenvectors does not depend on the machine's choice of signs.
    return scales[:, None] * ((vectors * spreads) @ vectors.T)
