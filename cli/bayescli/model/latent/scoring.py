"""A row's likelihood and mean with its own true values integrated out, by importance sampling in each draw.

Where the fit saw the row, the draw's own values are among the points. Leave-one-out weights are then exact
for any number of points (Andrieu and Roberts, 2009); more points only make them steadier.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from operator import mul

import numpy as np

from bayescli.families.base import Values
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.latent.guide import guide_of
from bayescli.model.latent.variables import is_normal, latent_terms, outcome_number, variables_of
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.randomness import stream
from bayescli.terms.latent_values import LatentValues, Measured

# Gives the log-likelihood and the mean, both shaped (rows, draws).
Score = Callable[[Model, Rows, Sequence[Values]], tuple[Floats, Floats]]
Deviations = dict[str, Floats]

_POINTS = 12


def averaged_scores(
    score: Score,
    plain: tuple[Floats, Floats],
    model: Model,
    rows: Rows,
    linear: Mapping[str, Floats],
    blocks: Blocks,
    held_out: int = 0,
) -> tuple[Floats, Floats]:
    """`plain` are the scores under the predictors `linear`. Rounds on `held_out` rows count from 1."""
    fitted_rows = np.full(len(rows), -1)
    for term, design in (pair for own in rows.designs.values() for pair in latent_terms(own)):
        fitted_rows = np.maximum(fitted_rows, np.append(-1, term.rows)[design.index])
    if not (chosen := fitted_rows >= 0).any():
        return plain
    fitted_rows, whole = fitted_rows[chosen], model.whole or model
    if model.whole:
        some = whole.rows.take(fitted_rows)
        given = whole.linear(some.designs, blocks)
    else:
        some, given = rows.take(chosen), {key: value[:, chosen] for key, value in linear.items()}
    rng = stream(0, "true values", int(fitted_rows[0]), held_out)
    with np.errstate(all="ignore"):
        averaged = _Integral(score, model, whole, some, fitted_rows, given, blocks, rng).scores(not held_out)
    likelihood, mean = (np.array(each, dtype=float) for each in plain)
    likelihood[chosen], mean[chosen] = averaged
    return likelihood, mean


@immutable(eq=False)
class _Integral:
    """`model` is `whole`, or one of its outcomes. Arrays are shaped (draws, rows), unless they are scores."""

    score: Score
    model: Model
    whole: Model
    rows: Rows
    fitted_rows: Indices
    linear: Mapping[str, Floats]
    blocks: Blocks
    rng: np.random.Generator

    def scores(self, seen: bool) -> tuple[Floats, Floats]:
        scored, others, means = [], [], []
        for point in range(1 if self._is_exact else _POINTS):
            values, log_weight = self._point(self._own if seen and not point else None)
            rest = log_weight + sum(
                self.whole.joint.parts[n].log_likelihood(self.rows.outcomes[n], values[n])
                for n in self._others
            )
            scored.append(self._scored(values)[0] + rest.T)
            others.append(rest.T)
        for _ in range(1 if self._is_exact else _POINTS // 4):
            deviates: Deviations = {
                each.key: self.rng.standard_normal(self._shape) for each in self._variables
            }
            means += [self._scored(self._unweighted(deviates, sign))[1] for sign in (1, -1)]
        total = np.logaddexp.reduce(np.nan_to_num(scored, nan=-np.inf, neginf=-np.inf))
        total -= np.logaddexp.reduce(others) if self._others else np.log(len(scored))
        return total, np.mean(means, axis=0)

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return self.blocks["b"].shape[1], len(self.rows)

    @cached_property
    def _variables(self) -> list[LatentValues]:
        return [each for each in variables_of(self.whole) if np.isin(self.fitted_rows, each.rows).any()]

    def _places(self, variable: LatentValues) -> tuple[Indices, np.ndarray]:
        places = np.minimum(np.searchsorted(variable.rows, self.fitted_rows), len(variable.rows) - 1)
        return places, variable.rows[places] == self.fitted_rows

    @cached_property
    def _own(self) -> Deviations:
        places = {each: self._places(each) for each in self._variables}
        return {each.key: each.deviations(self.blocks, at).T * has for each, (at, has) in places.items()}

    @cached_property
    def _slopes(self) -> dict[str, dict[tuple[str, ...], Floats]]:
        """In each predictor, what multiplies each product of deviations."""
        return {
            key: {
                tuple(each.key for each in term.variables): term.slope(own, self.blocks).T
                for term, own in latent_terms(design)
                if np.any(own.index)
            }
            for key, design in self.rows.designs.items()
        }

    @cached_property
    def _readers(self) -> list[int]:
        keys = [key for key, slopes in self._slopes.items() if slopes]
        return [n for n, each in enumerate(self.whole.outcomes) if any(map(each.namespace.owns, keys))]

    @cached_property
    def _others(self) -> list[int]:
        """The outcomes that stay in the fit, and so tell of the true values."""
        return [n for n in self._readers if self.whole.outcomes[n] not in self.model.outcomes]

    @cached_property
    def _is_exact(self) -> bool:
        """Whether the guide is the very distribution of the true values, so that one point will do."""
        if len(self._readers) > 1 or self._others or not self.whole.joint.is_independent:
            return False
        outcome = self.whole.outcomes[self._readers[0]]
        sources = (outcome_number(v, self.whole) for v in self._variables if not isinstance(v, Measured))
        return (
            is_normal(outcome)
            and set(outcome.left.calls) <= {"se"}
            and all(is_normal(self.whole.outcomes[n]) for n in sources)
            and all(k == outcome.key("mu") and len(v) == 1 for k, own in self._slopes.items() for v in own)
        )

    def _values(self, deviations: Deviations) -> list[Values]:
        def product(found: Deviations, keys: Sequence[str]) -> Floats:
            return reduce(mul, (found[key] for key in keys))

        linear = {
            key: self.linear[key]
            + sum(slope * (product(deviations, v) - product(self._own, v)) for v, slope in slopes.items())
            for key, slopes in self._slopes.items()
        }
        return self.whole.each_values(self.whole.with_means(linear, self.rows.covariates), self.blocks)

    def _scored(self, values: list[Values]) -> tuple[Floats, Floats]:
        if self.model is self.whole:
            return self.score(self.model, self.rows, values)
        number = self.whole.outcomes.index(self.model.outcome)
        return self.score(self.model, self.rows.of(number, self.model.outcome), [values[number]])

    def _prior(self, variable: LatentValues, deviations: Deviations) -> tuple[Floats, Floats]:
        """The mean and sd of its deviation. One that is not normal is drawn here, and has an sd of 0."""
        places, has = self._places(variable)
        stand_ins = variable.stand_ins[places]
        if isinstance(variable, Measured):
            mean, sd = variable.given(stand_ins, variable.errors[places], self.blocks)
            return (mean - stand_ins) * has, sd * has
        number = outcome_number(variable, self.whole)
        part, values = self.whole.joint.parts[number], self._values(deviations)[number]
        if is_normal(part.outcome):
            return (values["mu"] - stand_ins) * has, values["sigma"] * has
        drawn = part.draw(self.rows.outcomes[number], values, self.rng, self._shape)
        return np.where(has, drawn - stand_ins, 0), np.zeros(1)

    @cached_property
    def _priors(self) -> dict[str, tuple[Floats, Floats]]:
        found, deviations = {}, {key: 0 * own for key, own in self._own.items()}
        for each in self._variables:
            found[each.key] = self._prior(each, deviations)
            deviations[each.key] = found[each.key][0]
        return found

    def _unweighted(self, deviates: Deviations, sign: int) -> list[Values]:
        deviations = {key: mean for key, (mean, _) in self._priors.items()}
        for each in self._variables:
            mean, sd = self._priors[each.key] if isinstance(each, Measured) else self._prior(each, deviations)
            deviations[each.key] = mean + sign * sd * deviates[each.key]
        return self._values(deviations)

    def _point(self, given: Deviations | None) -> tuple[list[Values], Floats]:
        """Unless it is exact, half of the points ignore the guide, which bounds their weights."""
        deviations = {key: mean for key, (mean, _) in self._priors.items()}
        log_ratio, guided = np.zeros(self._shape), self._is_exact or self.rng.random(self._shape) < 0.5
        for place, each in enumerate(self._variables):
            mean, sd = self._priors[each.key] if isinstance(each, Measured) else self._prior(each, deviations)
            deviations[each.key] = mean
            centre, width = self._guided(each, sd, self._variables[place + 1 :], deviations)
            if given:
                z = np.where(sd > 0, (given[each.key] - mean) / sd, 0)
            else:
                z = self.rng.standard_normal(self._shape)
                z = np.where(guided, centre + width * z, z)
            deviations[each.key] = given[each.key] if given else mean + sd * z
            log_ratio += (z**2 - ((z - centre) / width) ** 2) / 2 - np.log(width)
        log_weight = -log_ratio if self._is_exact else np.log(2) - np.logaddexp(0, log_ratio)
        return self._values(deviations), log_weight

    def _guided(
        self, variable: LatentValues, sd: Floats, later: Sequence[LatentValues], deviations: Deviations
    ) -> tuple[Floats, Floats]:
        """About the mean and sd of a variable's standard deviate, given the row's outcomes."""
        precision, pull, every = np.ones(1), np.zeros(1), self._values(deviations)
        for number in self._readers:
            outcome, values = self.whole.outcomes[number], every[number]
            guide = guide_of(outcome, self.rows.outcomes[number])
            if guide is None or (variable.key,) not in (slopes := self._slopes[outcome.key("mu")]):
                continue
            variance = guide.fixed + (
                guide.factor * values[guide.dispersion] ** guide.power if guide.dispersion else 0
            )
            for other in later:
                variance = variance + (slopes.get((other.key,), 0) * self._priors[other.key][1]) ** 2
            slope = slopes[variable.key,] * sd * guide.used
            precision = precision + slope**2 / variance
            pull = pull + slope * (guide.reading - values.predictor()) / variance
        return pull / precision, precision**-0.5
