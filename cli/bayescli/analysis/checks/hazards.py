"""Whether hazard ratios change over time, by Schoenfeld residuals (Grambsch and Therneau 1994)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.analysis.checks.significance import f_deviate, one_sided
from bayescli.analysis.checks.trends import Axis
from bayescli.families.restricted_draws import draw_between
from bayescli.families.risk_sets import RiskSet
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.randomness import stream

_LEAST_EVENTS, _EVENTS_FOR_A_DEGREE = 15, 5
_MOST_REFITTED, _NEWTON_STEPS = 60, 6
_NEGLIGIBLE = 1e-8  # of the information in a standardised column


@immutable
class Drift:
    """`change` is what each bin of an axis gains in log hazard, from the earlier events to the later half.

    `size` is its sd over the rows, less what chance adds.
    """

    change: Floats
    size: float
    p: float


@immutable(eq=False)
class FollowUp:
    """A row is at risk at the event `times` from its `first` up to, but without, its `last`.

    `log_hazards` need only be right up to a constant. `design` has the columns whose effects were fitted.
    """

    times: Floats
    first: Indices
    last: Indices
    ended: np.ndarray
    log_hazards: Floats
    design: Floats

    @classmethod
    def of(
        cls, entries: Floats, exits: Floats, ended: np.ndarray, log_hazards: Floats, design: Floats
    ) -> "FollowUp":
        times = np.unique(exits[ended])
        last = np.searchsorted(times, exits, "right")
        first = np.minimum(np.searchsorted(times, entries, "right"), last - ended)
        return cls(times, first, last, ended, log_hazards, design[:, :0]).allowing_for(design)

    def allowing_for(self, columns: Floats) -> "FollowUp":
        """Fits their effects and the design's by partial likelihood, which no prior or baseline sways."""
        design = np.hstack([self.design, _standardised(columns)])
        own, shift = replace(self, design=design), np.zeros(design.shape[1])
        for _ in range(_NEWTON_STEPS if shift.size else 0):
            score, information = own._score(design, np.zeros(len(shift), dtype=np.intp))
            # The slight ridge keeps the effect of a label with no events finite.
            step = np.linalg.solve(information + 0.01 * np.eye(len(shift)), score - 0.01 * shift)
            shift = shift + step / max(1.0, float((design @ step).std()))
            own = replace(own, log_hazards=self.log_hazards + design @ shift)
        return own

    @cached_property
    def _events(self) -> Floats:
        return np.bincount(self.last[self.ended] - 1, minlength=len(self.times)).astype(float)

    @cached_property
    def _clock(self) -> Floats:
        """The share of the events that have passed, less a half, so that no late event counts for more."""
        return (np.cumsum(self._events) - self._events / 2) / self._events.sum() - 0.5

    @property
    def middle(self) -> float:
        """The time by which half of the events have passed, rounded."""
        time = float(self.times[np.abs(self._clock).argmin()])
        return round(time, 1 - int(np.floor(np.log10(time - self.times[0] or time))))

    def can_judge(self, axis: Axis) -> bool:
        return bool(self.ended.sum() >= _EVENTS_FOR_A_DEGREE * _basis(axis).shape[1])

    def drift(self, axis: Axis, known: Sequence[Axis] = ()) -> Drift:
        """Beyond any drift in the effects of the `known` axes."""
        basis = _basis(axis) * np.sqrt(len(axis.codes))
        others = [_standardised(_basis(each)[each.codes]) for each in known]
        timed = np.hstack([*others, basis[axis.codes]])
        powers = np.repeat([0, 1], [self.design.shape[1] + timed.shape[1], timed.shape[1]])
        score, information = self._score(np.hstack([self.design, timed, timed]), powers)
        rest, own = slice(-basis.shape[1]), slice(-basis.shape[1], None)
        slopes = information[own, rest] @ np.linalg.pinv(information[rest, rest], _NEGLIGIBLE, hermitian=True)
        sizes, directions = np.linalg.eigh(information[own, own] - slopes @ information[rest, own])
        if not (kept := sizes > _NEGLIGIBLE * self._events.sum()).any():
            return Drift(np.zeros(len(basis)), 0.0, 1.0)
        scores, sizes = (score[own] - slopes @ score[rest]) @ directions[:, kept], sizes[kept]
        change = directions[:, kept] @ (scores / sizes) / 2
        statistic, freedom = float(scores**2 @ (1 / sizes)), len(sizes)
        size = float(np.linalg.norm(change)) * (1 - freedom / max(statistic, freedom)) ** 0.5
        # With few events the statistic has a longer tail than chi-squared, as a ratio of variances does.
        spare = max(self._events.sum() - len(powers), _EVENTS_FOR_A_DEGREE)
        return Drift(basis @ change, size, one_sided(f_deviate(statistic / freedom, freedom, spare)))

    def _score(self, columns: Floats, powers: Indices) -> tuple[Floats, Floats]:
        """And the information, for effects of the columns times these powers of the clock."""
        hazards = np.exp(np.clip(self.log_hazards - np.median(self.log_hazards), -15, 15))
        totals = self._at_risk(hazards)
        means = np.column_stack([self._at_risk(hazards * column) for column in columns.T]) / totals[:, None]
        at = self.last[self.ended] - 1
        schoenfeld = columns[self.ended] - means[at]
        information = np.zeros((len(powers), len(powers)))
        for power in range(2 * powers.max() + 1):
            events = self._events * self._clock**power
            passed = np.append(0, np.cumsum(events / totals))
            expected = hazards * (passed[self.last] - passed[self.first])
            covariance = (columns.T * expected) @ columns - (means.T * events) @ means
            information += covariance * (powers[:, None] + powers == power)
        return (schoenfeld * self._clock[at, None] ** powers).sum(axis=0), information

    def _at_risk(self, values: Floats) -> Floats:
        """Summed from the end, where the few who remain would otherwise be lost in rounding."""
        leaving, entering = (np.bincount(x, values, len(self.times) + 1) for x in (self.last, self.first))
        return np.cumsum((leaving - entering)[:0:-1])[::-1]


def follow_up(fit: Fitted, rows: Indices) -> FollowUp | None:
    """Of these rows of a lone outcome, if its hazards are meant to be proportional and it has enough events.

    It is at one draw from the posterior, which serves as the truth would even if a row has its own effect.
    """
    model, outcome = fit.model, fit.model.outcome
    own, family = model.rows.take(rows), outcome.family
    if not family.proportional_hazards or np.isfinite(own.observed.known.get("ub", np.inf)).any():
        return None
    risks = RiskSet.of(outcome.sample(own.observed.weighted(None), 0.0))
    if risks.ended.sum() < _LEAST_EVENTS:
        return None
    values = outcome.distribution(
        own.observed, model.values_on(own, fit.posterior.copied_at(slice(1)))
    ).values
    # Events at coarse times would shrink the later hazard ratios most, so each takes a time from the model.
    earliest, exits = risks.earliest.copy(), np.where(risks.ended, risks.latest, risks.earliest)
    for time, since in zip(*risks.heavy_ties(), strict=True):
        tied = risks.exact & (exits == time)
        earliest[tied] = np.maximum(since, risks.entries[tied])
    if len(vague := np.flatnonzero(earliest < exits)):
        ends, rng = (earliest[vague], exits[vague]), stream(0, "event times", outcome.name)
        exits[vague] = draw_between(family, *ends, values.take(vague), rng, (1, len(vague)))[0]
    at = np.full(len(rows), np.median(exits[risks.ended]))
    log_hazards = np.broadcast_to(family.log_hazard(at, values), (1, len(rows)))[0]
    if not np.isfinite(log_hazards).all():
        return None
    fitted = own.designs[key].get(model.coefficients) if (key := outcome.key("mu")) in own.designs else None
    design = (
        fitted.values if fitted and fitted.values.shape[1] <= _MOST_REFITTED else np.empty((len(rows), 0))
    )
    return FollowUp.of(risks.entries, exits, risks.ended, log_hazards, design)


def _basis(axis: Axis) -> Floats:
    """A steady rise along numbers, or every difference between labels."""
    return axis.basis[:, : axis.degrees([1])[0]]


def _standardised(columns: Floats) -> Floats:
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)
