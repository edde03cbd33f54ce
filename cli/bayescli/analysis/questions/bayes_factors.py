"""Savage and Dickey's ratio: the prior's density at a value, over the posterior's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli import limits
from bayescli.analysis.densities import Density, density_at
from bayescli.analysis.monte_carlo import Batching
from bayescli.analysis.questions.answers import answer
from bayescli.analysis.questions.prior_draws import Marginal, PriorDraws, Unknown
from bayescli.analysis.questions.quantity import Quantity, blocks
from bayescli.analysis.results import Answer, BayesFactor, Errors, Summary
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.nodes import Node
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.prediction.scenario import DrawSource
from bayescli.spec.records import PlotSpec, QuestionSpec, Report

_TRIED, _BATCH, _BATCHES = 100, 4_000, 10
_ROUNDING = 1e-7
_ROUGHEST_PRIOR = 0.1
_USE_COMPARE = "Compare the models with and without it: bayescli compare --bayes-factor."


@immutable(eq=False)
class Hypothesis:
    """That `x` is `at`. `under` gives `x` in other draws than the fit's."""

    node: Node
    x: Quantity
    at: float
    source: DrawSource
    under: Callable[[DrawSource], Quantity]

    @cached_property
    def _priors(self) -> PriorDraws:
        return PriorDraws(self.source.model)

    def _values(self, points: dict[str, Floats], batch: int = 0, alike: bool = False) -> Floats:
        """Shaped (quantities, points). With `alike`, every point has the first one's group effects."""
        count, source = points["b"].shape[1], self.source
        reported = self._priors.reported(points, source.stream("prior effects", batch))
        if alike:
            reported = {key: block[:, [0] * count] for key, block in reported.items()}
        posterior = Posterior(source.model.layout, reported, {}, {"lp__": np.zeros((1, count))})
        with np.errstate(all="ignore"):
            return _draws(self.under(replace(source, posterior=posterior)), count)

    @cached_property
    def _tried(self) -> tuple[dict[str, Floats], Floats]:
        points = self._priors.points(self.source.stream("tried priors"), _TRIED)
        return points, self._values(points)

    def _differ(self, one: Floats, other: Floats) -> np.ndarray:
        """For each quantity, whether they differ by more than rounding."""
        usual = np.nan_to_num(self._tried[1])
        spread = np.ptp(np.quantile(usual, [0.25, 0.75], axis=1), axis=0)[:, None]
        close = np.isclose(one, other, 1e-11, _ROUNDING * spread + 1e-13, equal_nan=True)
        return np.asarray(~close.all(axis=1))

    def check(self) -> None:
        """It needs no fit."""
        text, place, (points, usual) = self.node.text, self.node.place, self._tried_within_limit()

        def matter(unknowns: list[Unknown]) -> bool:
            return bool(self._differ(usual, self._values(self._priors.moved(points, unknowns))).any())

        def culprits(unknowns: list[Unknown]) -> Iterator[Unknown]:
            if unknowns and matter(unknowns):
                half = len(unknowns) // 2
                yield from (*culprits(unknowns[:half]), *culprits(unknowns[half:])) if half else unknowns

        found = list(culprits(self._priors.unknowns))
        if unstated := [each.name for each in found if not each.is_stated]:
            problem = f"{text} rests on a default or flat prior, of {listing(unstated, '')}"
            remedy = "Its width would decide the Bayes factor. State what you expect under priors."
            raise UserError(place, problem, remedy)
        if found:
            problem = (
                f"{text} rests on {listing([x.name for x in found], '')}, whose prior has no simple form"
            )
            raise UserError(place, problem, _USE_COMPARE)
        if self._differ(repeated := self._values(points, alike=True), repeated[:, :1]).any():
            problem = f"{text} is simulated, so it is no statement about the parameters"
            raise UserError(place, problem, "Use expected(), with groups that are typical or averaged.")
        if np.isnan(usual).mean(axis=1).max() > 0.02:
            raise UserError(place, f"{text} is undefined in many draws of the priors", "Use narrower priors.")
        if any(len(np.unique(row)) < _TRIED / 2 for row in usual):
            problem = f"{text} often takes one value under the priors, so it has no density"
            raise UserError(place, problem, "Give a parameter or a difference, and its null value as at =.")
        for row, line in enumerate(self._lines):
            if line and not line.bounds[0] <= self.at <= line.bounds[1]:
                raise self._no_density(row)

    def _tried_within_limit(self) -> tuple[dict[str, Floats], Floats]:
        if (count := self.x.rows * self.x.depth) > limits.BAYES_FACTORS:
            problem = f"this asks for {count:,} Bayes factors, above the limit of {limits.BAYES_FACTORS}"
            raise UserError(self.node.place, problem, "Pick some rows, or average them.")
        return self._tried

    def _no_density(self, row: int) -> UserError:
        which = f" (value {row + 1})" * (self.x.rows * self.x.depth > 1)
        problem = f"the prior density of {self.node.text}{which} at {self.at:g} is 0 or unmeasurable"
        remedy = "Check at =. Or test a coefficient, or a difference of linear()."
        raise UserError(self.node.place, problem, remedy)

    @cached_property
    def _lines(self) -> "list[_Line | None]":
        """For each quantity that is a weighted sum of parameters with priors of their own."""
        marginals, (points, usual) = self._priors.marginals, self._tried
        steps, sizes = self._priors.start(len(marginals) + 1), np.empty(len(marginals))
        for number, (key, place) in enumerate(marginals):
            sizes[number] = points[key][place, 0] - steps[key][place, 0]
            steps[key][place, number + 1] = points[key][place, 0]
        stepped = self._values(steps)
        changes = stepped[:, 1:] - stepped[:, :1]
        largest = np.abs(changes).max(axis=1, keepdims=True, initial=0)
        slopes = np.where(np.abs(changes) > _ROUNDING / 100 * largest, changes / sizes, 0)
        starts = np.array([steps[key][place, 0] for key, place in marginals])
        levels = stepped[:, 0] - slopes @ starts
        drawn = np.array([points[key][place] for key, place in marginals]).reshape(-1, _TRIED)
        bent = self._differ(usual, levels[:, None] + slopes @ drawn) | ~np.isfinite(levels)
        levels[np.abs(levels) < 1e-12 * np.abs(slopes * starts).sum(axis=1)] = 0
        return [
            None
            if is_bent
            else _Line(level, [(w, x) for w, x in zip(own, marginals.values(), strict=True) if w])
            for level, own, is_bent in zip(levels.tolist(), slopes.tolist(), bent, strict=True)
        ]

    @cached_property
    def _prior_draws(self) -> Floats:
        batches = range(1, 1 + math.ceil(_BATCHES / self.source.imputations))
        points = ((self._priors.points(self.source.stream("priors", n), _BATCH), n) for n in batches)
        return np.hstack([self._values(*each) for each in points])

    def prior_density(self, row: int) -> Density:
        if line := self._lines[row]:
            density = line.density(self.at, self.source.stream("priors", 0))
        else:
            draws = self._prior_draws[row]
            far = np.finfo(float).max / 1e20
            density = density_at(
                np.clip(np.nan_to_num(draws, nan=far), -far, far), self.at, self.bounds(row), Batching()
            )
        if density.is_bound or not 0 < density.value < math.inf or density.error > _ROUGHEST_PRIOR:
            raise self._no_density(row)
        return density

    def bounds(self, row: int) -> tuple[float, float]:
        """Of the values that it can take; or else of those that the priors gave."""
        if line := self._lines[row]:
            return line.bounds
        return float(np.nanmin(self._prior_draws[row])), float(np.nanmax(self._prior_draws[row]))

    def smoothing(self, row: int, draws: Floats) -> Floats | None:
        """A lone parameter's prior is divided out of its draws, as the prior may have a corner."""
        line = self._lines[row]
        if not (line and len(line.terms) == 1 and not line.terms[0][1].prior.bounded):
            return None
        [(slope, marginal)] = line.terms
        there, here = (marginal.density((x - line.level) / slope) for x in (np.array(self.at), draws))
        return there / np.maximum(here, 1e-12 * there)


@immutable
class _Line:
    """A level, plus some independent parameters, each times its slope."""

    level: float
    terms: list[tuple[float, Marginal]]

    @property
    def bounds(self) -> tuple[float, float]:
        ends = [sorted([slope * each.prior.lower, slope * each.prior.upper]) for slope, each in self.terms]
        low, high = self.level + np.sum(ends, axis=0)
        return float(low), float(high)

    def density(self, at: float, rng: np.random.Generator) -> Density:
        """The widest term's own density, averaged over draws of the others. Normal terms add up exactly."""
        normal = [(w, x.prior) for w, x in self.terms if x.prior.name == "normal" and not x.prior.bounded]
        terms = [(w, x) for w, x in self.terms if (w, x.prior) not in normal]
        if normal:
            mean = sum(w * prior.arguments[0] for w, prior in normal)
            sd = math.hypot(*(w * prior.arguments[1] for w, prior in normal))
            terms.append((1.0, Marginal(replace(normal[0][1], arguments=(mean, sd)))))
        *others, (slope, widest) = sorted(terms, key=lambda term: abs(term[0]) * term[1].prior.spread)
        rest = sum((w * each.draws(rng, _BATCH * _BATCHES) for w, each in others), np.zeros(1))
        each = widest.density((at - self.level - rest) / slope) / abs(slope)
        mean = float(each.mean())
        return Density(mean, float(each.std() / math.sqrt(len(each)) / mean) if 0 < mean < math.inf else 0.0)


def _draws(x: Quantity, count: int) -> Floats:
    """Shaped (quantities, draws)."""
    rows = np.arange(x.rows)
    values = [x.at(slice(0, count), rows[some]).numbers for some in blocks(x.rows, count * x.depth)]
    return np.concatenate(values, axis=-1).T.reshape(-1, count)


def bayes_factors(question: QuestionSpec, parts: Sequence[Hypothesis], report: Report) -> Answer:
    """`parts` has the hypothesis in each imputation."""
    first, sources = parts[0], [part.source for part in parts]
    first.check()
    plain = answer(replace(question, plot=PlotSpec(kind="none")), [part.x for part in parts], sources, report)
    found = tuple(_bayes_factor(parts, row, draws) for row, draws in enumerate(plain.draws))
    values, none = np.array([each.value for each in found]), np.full(len(found), np.nan)
    return replace(
        plain,
        kind="bayes_factor",
        on_outcome_scale=False,
        summary=Summary(math.nan, values, none, values, none, none, none, {}),
        draws=plain.draws[:, :0],
        errors=Errors(np.array([each.mcse for each in found]), none, none[None]),
        estimate="value",
        null=first.at,
        bayes_factors=found,
    )


def _bayes_factor(parts: Sequence[Hypothesis], row: int, draws: Floats) -> BayesFactor:
    first, priors = parts[0], [part.prior_density(row) for part in parts]
    prior = float(np.mean([each.value for each in priors]))
    prior_error = math.hypot(*(each.error for each in priors)) / len(priors)
    low, high = first.bounds(row)
    bounds, weights = (min(low, draws.min()), max(high, draws.max())), first.smoothing(row, draws)
    posterior = density_at(draws, first.at, bounds, Batching(len(parts)), weights)
    if len(parts) > 1 and not posterior.is_bound:
        between = density_at(draws, first.at, bounds, Batching(len(parts), redrawn=True), weights)
        posterior = max(posterior, between, key=lambda each: each.error)
    if posterior.is_bound:
        return BayesFactor(prior * math.exp(-2 * prior_error) / posterior.value, math.nan, "at least")
    value = float(prior / posterior.value)
    return BayesFactor(value, value * math.hypot(prior_error, posterior.error))
