"""The gradient and Hessian of each row's log-likelihood in its predictors. They only guide tuning."""

from collections.abc import Iterable, Mapping
from dataclasses import field
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from bayescli.families.base import Values
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.conditioning import conditioned, row_log_likelihood
from bayescli.model.model import Model
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks

# Past this many numbers, the curvature between two predictors is left out.
_MOST_CROSS_TERMS = 20_000_000


@immutable(eq=False)
class Derivatives:
    """For each row, by the predictors' keys. Mostly by finite differences. The Hessian's sign is turned.

    Where rows hang together, `hessians` has only a diagonal, and `coupled` the whole sparse matrix.
    """

    gradients: Mapping[str, Floats]
    hessians: Mapping[tuple[str, str], Floats]
    coupled: Mapping[tuple[str, str], Any] = field(default_factory=dict)

    def times(self, key: str, other: str, columns: Any) -> Any:
        """The Hessian between two predictors, times a matrix with an entry for each row in each column."""
        if (key, other) in self.coupled:
            return self.coupled[key, other] @ columns
        return columns * self.hessians[key, other][:, None]


@immutable(eq=False)
class RowLikelihood:
    """`counts` says how many rows each of `rows` stands for. A point is one draw."""

    model: Model
    rows: Rows
    counts: Floats

    def total(self, point: Blocks) -> float:
        values = self._values(self._inputs(point), point)
        return float(self.model.joint.log_likelihood(self.rows.outcomes, values)[0] @ self.counts)

    @np.errstate(all="ignore")
    def derivatives(self, point: Blocks) -> Derivatives:
        inputs = self._inputs(point)
        parts = list(
            zip(self.model.joint.parts, self.rows.outcomes, self._values(inputs, point), strict=True)
        )
        if len(parts) == 1 and (known := parts[0][0].slopes(*parts[0][1:], self.counts)):
            derivatives = Derivatives(known.gradients, known)
            return self._through_formula(derivatives, point) if self.model.nonlinear else derivatives
        steps = {key: self._step(key, inputs, point) for key in inputs}
        # In a row's own predictors, the joint density varies as that of the row given the others does.
        given = [part.given_others(observed, values) for part, observed, values in parts]

        def moved(**signs: int) -> Floats:
            there = {k: value + signs[k] * steps[k] if k in signs else value for k, value in inputs.items()}
            values = conditioned(given, self._values(there, point))
            return row_log_likelihood(self.model, self.rows.outcomes, values)[0]

        here, up, down = moved(), {k: moved(**{k: 1}) for k in inputs}, {k: moved(**{k: -1}) for k in inputs}
        gradients = {k: _finite((up[k] - down[k]) / (2 * steps[k])) * self.counts for k in inputs}
        # In units of the steps, so that no predictor's scale matters.
        differences = {
            (k, k): np.maximum(self._second_difference(2 * here - up[k] - down[k], k), 0) for k in inputs
        }
        if (
            self.model.independent
            and len(inputs) > 1
            and len(inputs) ** 2 * len(self.rows) <= _MOST_CROSS_TERMS
        ):
            for k, m in combinations(inputs, 2):
                differences[k, m] = differences[m, k] = self._second_difference(
                    up[k] + up[m] - here - moved(**{k: 1, m: 1}), k, m
                )
            differences = _never_negative(differences, list(inputs))
        hessians = {
            (k, m): difference * self.counts / (steps[k] * steps[m])
            for (k, m), difference in differences.items()
        }
        coupled = {}
        for part, observed, values in parts:
            if (coupling := part.coupling(observed, values)) is not None:
                roots = np.sqrt(hessians[pair := (part.outcome.key("mu"),) * 2])
                coupled[pair] = coupling * roots * roots[:, None]
        derivatives = Derivatives(gradients, hessians, coupled)
        return self._through_formula(derivatives, point) if self.model.nonlinear else derivatives

    def _inputs(self, point: Blocks) -> dict[str, Floats]:
        """The predictors that the families read, each shaped (rows,)."""
        found = self.model.inputs_on(self.rows, point)
        keys = [key for key in self.model.links if key in found]
        return {key: np.broadcast_to(found[key], (1, len(self.rows)))[0] for key in keys}

    def _values(self, inputs: Mapping[str, Floats], point: Blocks) -> list[Values]:
        return self.model.each_values({key: value[None] for key, value in inputs.items()}, point)

    def _second_difference(self, found: Floats, *keys: str) -> Floats:
        """Under a location and a scale all rows say as much, and their mean is steadier than each one."""
        differences = _finite(found)
        alike = all(self.model.outcome_of(key).noise and not self._observed(key).known for key in keys)
        return (
            np.full_like(differences, np.average(differences, weights=self.counts)) if alike else differences
        )

    def _step(self, key: str, inputs: Mapping[str, Floats], point: Blocks) -> Floats | float:
        """Wide enough to see past the kink of a density such as Laplace's."""
        if key not in (outcome := self.model.outcome_of(key)).mean_keys:
            return 0.02
        if outcome.noise is None:
            return 0.02 * self._spreads[outcome]
        noise = outcome.key(outcome.noise)
        return 0.5 * (np.exp(inputs[noise]) if noise in inputs else point[noise].item())

    def _observed(self, key: str) -> Observed:
        return self.rows.outcomes[self.model.outcomes.index(self.model.outcome_of(key))]

    @cached_property
    def _spreads(self) -> dict[Outcome, float]:
        return {own.outcome: own.outcome.scale(own.rows.observed, 0.0)[1] for own in self.model.by_outcome}

    def _through_formula(self, outer: Derivatives, point: Blocks) -> Derivatives:
        """Adds the predictors of nonlinear formulas, by the chain rule with first derivatives only."""
        linear = dict(self.model.linear(self.rows.designs, point))
        chains: dict[str, tuple[str, Floats | float]] = {key: (key, 1.0) for key in outer.gradients}
        for mean, formula in self.model.nonlinear.items():
            here = formula.value(self.rows.covariates, linear)
            for key in formula.keys.values():
                step = 1e-7 * (np.abs(linear[key]).max() or 1)
                there = formula.value(self.rows.covariates, linear | {key: linear[key] + step})
                chains[key] = mean, _finite((there - here)[0] / step)
        hessians, coupled = {}, {}
        for (k, (first, first_rate)), (m, (second, second_rate)) in product(chains.items(), repeat=2):
            if (first, second) in outer.hessians:
                hessians[k, m] = outer.hessians[first, second] * first_rate * second_rate
            if (first, second) in outer.coupled:
                coupled[k, m] = outer.coupled[first, second] * np.reshape(first_rate, (-1, 1)) * second_rate
        gradients = {key: outer.gradients[source] * rate for key, (source, rate) in chains.items()}
        return Derivatives(gradients, hessians, coupled)


def averaged(each: Iterable[Derivatives]) -> Derivatives:
    sums: list[dict[Any, Any]] = [{}, {}, {}]
    count = 0
    for own in each:
        parts: list[Mapping[Any, Any]] = [own.gradients, own.hessians, own.coupled]
        for total, part in zip(sums, parts, strict=True):
            total |= {key: total[key] + value if count else value for key, value in part.items()}
        count += 1
    return Derivatives(*({key: value / count for key, value in total.items()} for total in sums))


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0)


def _never_negative(
    differences: Mapping[tuple[str, str], Floats], keys: list[str]
) -> dict[tuple[str, str], Floats]:
    values, vectors = np.linalg.eigh(np.array([[differences[k, m] for m in keys] for k in keys]).T)
    clipped = (vectors * np.maximum(values, 0)[:, None, :]) @ vectors.transpose(0, 2, 1)
    return {(k, m): clipped[:, i, j] for i, k in enumerate(keys) for j, m in enumerate(keys)}
