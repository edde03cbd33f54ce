"""One outcome's checks, in order: shape, spread, hazards, autocorrelation and distribution.

Each takes out of the residuals what it has found, so that one fault is not blamed on the next as well.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from bayescli.analysis.checks import findings
from bayescli.analysis.checks.distribution import chief_fault, departures
from bayescli.analysis.checks.hazards import FollowUp
from bayescli.analysis.checks.omitted import omitted_column
from bayescli.analysis.checks.predictors import columns_read
from bayescli.analysis.checks.records import Check, CheckName
from bayescli.analysis.checks.remedies import Remedies, Remedy
from bayescli.analysis.checks.residuals import Residuals
from bayescli.analysis.checks.timeline import Timeline
from bayescli.analysis.checks.trends import Axis, Trend, trend
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model

# The chance that each kind of check fails a right model, before its size is asked for. It is shared among
# the outcomes, and among each one's tests.
_RISK = {"shape": 0.01, "spread": 0.007, "hazards": 0.01, "autocorrelation": 0.006, "distribution": 0.007}
_SHAPE_DEGREES, _SPREAD_DEGREES = (2, 5, 10), (1, 3)
# The least that matters: a curve's sd over the residuals', and the sd of their spread over its mean.
_LEAST_CURVE, _LEAST_SPREAD = 0.1, 0.15
# The sd over the rows of the change in log hazard: two equal arms' ratio changes by a fifth.
_LEAST_DRIFT = 0.1
_FAR_OUT = ("heavy tails", "right skew", "left skew", "wide")
# What is taken out is never exactly the fault, so later ones must be larger.
_AFTER_A_FAULT = 2.0
_STEADY_SHARE = 0.7  # of a change in spread, that a straight line must account for
_NO_REMEDY = Remedy()

Judged = tuple[Check, Trend]


@immutable(eq=False)
class OutcomeChecks:
    """`axes` and `times` are on the residuals' rows, and `whole_times` on all the model's.

    There is a `follow_up` of the residuals' rows if hazards are meant to be proportional.
    """

    model: Model
    residuals: Residuals
    axes: Sequence[Axis]
    whole_times: Sequence[Timeline]
    remedies: Remedies
    follow_up: FollowUp | None

    @cached_property
    def times(self) -> list[Timeline]:
        return [each.take(self.residuals.rows) for each in self.whole_times]

    def run(self) -> tuple[list[Check], list[Judged]]:
        """Also the checks along each axis, with their trends."""
        outcome = self.model.outcome
        shapes, centred = self._shapes()
        is_bent = not all(check.passed for check, _ in shapes)
        # A curve that is larger than the noise leaves too little to judge the rest by.
        is_readable = not is_bent or centred.var() > self.residuals.values.var() / 2
        has_spread = (
            is_readable and not self._is_binary and (outcome.family.ordered or not outcome.categories)
        )
        spreads, even = self._spreads(centred, is_bent) if has_spread else ([], centred)
        hazards = self._hazards(self.follow_up, shapes) if self.follow_up else []
        # A hazard ratio that changes shows in the shape and the spread too, whose lines would not mend it.
        drifting = {check.about for check in hazards if not check.passed}
        shapes, spreads = ([e for e in own if e[0].about not in drifting] for own in (shapes, spreads))
        timed = [found for each in range(len(self.times)) if (found := self._autocorrelation(each, even))]
        in_time = [check for check, _ in timed]
        in_series = not self.model.independent or any(remedy.in_series for _, remedy in timed)
        checks = []
        if has_spread and not outcome.categories:
            is_doubtful = is_bent or not all(check.passed for check in in_time)
            checks.append(self._distribution(centred, even, is_bent, is_doubtful, in_series))
            if not checks[0].passed and not self._fits_width:
                spreads = []  # Its spread follows its mean, so a wrong one follows every predictor.
        if is_bent:  # Under a missed curve, a check that finds nothing has not shown much.
            spreads = [each for each in spreads if not each[0].passed]
            hazards, checks = ([check for check in own if not check.passed] for own in (hazards, checks))
        along = [*_worst_of_each(shapes), *_worst_of_each(spreads)]
        return [*(check for check, _ in along), *hazards, *checks, *in_time], along

    @cached_property
    def _is_binary(self) -> bool:
        outcome, trials = self.model.outcome, self.model.rows.observed.trials
        is_one_trial = outcome.family.counts_successes and (trials is None or bool((trials <= 1).all()))
        return is_one_trial or len(outcome.categories) == 2

    @property
    def _fits_width(self) -> bool:
        outcome = self.model.outcome
        return bool(outcome.dispersion or outcome.is_open_ended)

    def _risk(self, name: str, tests: int) -> float:
        return _RISK[name] / len((self.model.whole or self.model).outcomes) / max(tests, 1)

    def _check(
        self,
        name: CheckName,
        about: str,
        figures: dict[str, float],
        finding: str = "",
        remedy: Remedy = _NO_REMEDY,
        advice: str = "",
    ) -> Check:
        known = {key: x for key, x in figures.items() if math.isfinite(x)} | {
            "rows": len(self.residuals.rows)
        }
        sentence = findings.sentence(name, finding, remedy, advice) if finding else None
        return Check(name, about, known, sentence, remedy.line, self.model.joint.label)

    def _shapes(self) -> tuple[list[Judged], Floats]:
        outcome, of_mean = self.model.outcome, columns_read(self.model, of_the_mean=True)
        axes = [axis for axis in self.axes if axis.pattern != "labels" or axis.name not in of_mean]
        # Categories have no order, so a miss in one of the middle ones shows only in the residuals' size.
        is_unordered = len(outcome.categories) > 2 and not outcome.family.ordered
        risk = self._risk("shape", len(axes) * (1 + is_unordered))
        values, means = self.residuals.values, self.residuals.means

        def test(axis: Axis, own: Floats) -> Trend:
            return trend(axis, own / (own.std() or 1), _SHAPE_DEGREES, self.times, uneven=True)

        def judge(each: Trend) -> Check:
            figures, axis = {"size": each.size, "p": each.p}, each.axis
            if not (each.p <= risk and each.size >= _LEAST_CURVE):
                return self._check("shape", axis.name, figures)
            finding = findings.of_shape(outcome.name, axis)
            return self._check("shape", axis.name, figures, finding, self.remedies.for_shape(axis))

        def less_its_curve(axis: Axis, own: Floats) -> Floats:
            return own - axis.curve(own)[axis.codes]

        # Randomising adds only noise to a mean, and for events it would hide a third of the evidence.
        found, rest = _in_turn(axes, means, test, judge, less_its_curve)
        if is_unordered and all(check.passed for check, _ in found):
            found += _in_turn(axes, np.abs(values), test, judge, less_its_curve)[0]
        return found, values - means + rest

    def _spreads(self, centred: Floats, is_bent: bool) -> tuple[list[Judged], Floats]:
        axes, centred = (
            [a for a in self.axes if a.pattern in ("curve", "labels")],
            centred - np.median(centred),
        )
        risk, least = self._risk("spread", len(axes)), _LEAST_SPREAD * (_AFTER_A_FAULT if is_bent else 1)

        def test(axis: Axis, own: Floats) -> Trend:
            sizes = np.minimum(np.abs(own), np.quantile(np.abs(own), 0.98))  # a few wild rows are no trend
            return trend(axis, sizes / (sizes.mean() or 1), _SPREAD_DEGREES, self.times)

        def judge(each: Trend) -> Check:
            axis = each.axis
            ratio = findings.spread_ratio(axis.relative_spread(centred, each.degree)[axis.codes])
            figures = {"size": each.size, "ratio": ratio, "p": each.p}
            if not (each.p <= risk and each.size >= least):
                return self._check("spread", axis.name, figures)
            parts = axis.coefficients(np.abs(centred))[: each.degree] ** 2
            is_steady = bool(parts[0] > _STEADY_SHARE * parts.sum())
            finding = findings.of_spread(self.model.outcome.name, axis, ratio)
            return self._check(
                "spread", axis.name, figures, finding, self.remedies.for_spread(axis, is_steady)
            )

        def over_its_spread(axis: Axis, own: Floats) -> Floats:
            return own / axis.relative_spread(own, max(_SPREAD_DEGREES))[axis.codes]

        return _in_turn(axes, centred, test, judge, over_its_spread)

    def _hazards(self, follow_up: FollowUp, shapes: Sequence[Judged]) -> list[Check]:
        """Beyond any missed curve. The clearest goes first, to clear a column that only goes with it."""
        for check, each in shapes:
            if not check.passed:
                follow_up = follow_up.allowing_for(each.axis.basis[each.axis.codes])
        axes = [a for a in self.axes if a.pattern in ("curve", "labels") and follow_up.can_judge(a)]
        risk = self._risk("hazards", len(axes))
        alone = {axis: follow_up.drift(axis) for axis in axes}
        name, found, failed = self.model.outcome.text, {}, list[Axis]()
        for axis in sorted(axes, key=lambda each: alone[each].p):
            drift = follow_up.drift(axis, failed) if failed else alone[axis]
            figures = {"size": drift.size, "events": int(follow_up.ended.sum()), "p": drift.p}
            failed += [axis] * bool(drift.p <= risk and drift.size >= _LEAST_DRIFT)
            finding = findings.of_hazards(name, axis, drift) if axis in failed else ""
            advice = findings.splitting(name, follow_up.middle)
            found[axis] = self._check("hazards", axis.name, figures, finding, advice=advice)
        return [found[axis] for axis in axes]

    def _autocorrelation(self, number: int, values: Floats) -> tuple[Check, Remedy] | None:
        timeline = self.times[number]
        if not (found := timeline.dependences(values, self.residuals.leverage)):
            return None
        risk = self._risk("autocorrelation", len(found) * len(self.times))
        by_lag = {each.lag: each.correlation for each in found}
        figures = {f"lag_{lag}" if lag else "same_time": each for lag, each in by_lag.items()}
        figures["p"] = min(1.0, min(each.p for each in found) * len(found))
        if not (failed := next((each for each in found if each.p <= risk and each.matters), None)):
            return self._check("autocorrelation", timeline.name, figures), _NO_REMEDY
        is_lasting = by_lag.get(2, 0) > 0.85 * by_lag.get(1, math.inf) > 0
        remedy = self.remedies.for_autocorrelation(self.whole_times[number], failed, is_lasting)
        untouched = timeline.dependences(self.residuals.values, self.residuals.leverage)
        figures["plain"] = next(each.correlation for each in untouched if each.lag == failed.lag)
        finding = findings.of_autocorrelation(
            self.model.outcome.name, timeline, failed, figures["plain"], not self.model.independent
        )
        return self._check("autocorrelation", timeline.name, figures, finding, remedy), remedy

    def _distribution(
        self, centred: Floats, even: Floats, is_bent: bool, is_doubtful: bool, in_series: bool
    ) -> Check:
        outcome, is_zero = self.model.outcome, self.model.rows.observed.y[self.residuals.rows] == 0
        # A curve that was taken out leaves the rest narrower, and its zeros are not the fitted model's.
        residuals = replace(self.residuals, zero_chance=None) if is_bent else self.residuals
        moments, found = departures(residuals, centred, even, is_zero)
        risk, least = self._risk("distribution", len(found)), _AFTER_A_FAULT if is_doubtful else 1
        failed = [
            e for e in found if e.p <= risk and e.size >= least and not (is_bent and e.fault == "narrow")
        ]
        figures = asdict(moments) | {"p": min(1.0, min(each.p for each in found) * len(found))}
        if not failed:
            return self._check("distribution", outcome.name, figures)
        fault = chief_fault(failed, moments, residuals, is_zero, self._fits_width)
        finding = findings.of_distribution(outcome.name, outcome.family.name, fault, moments)
        remedies, advice = self.remedies, findings.IN_A_SERIES * (in_series and fault == "heavy tails")
        if fault in _FAR_OUT and (
            column := omitted_column(self.model, remedies.dataset, residuals.rows, even)
        ):
            finding += findings.of_omitted(column.name, bool(remedies.spec.newdata))
            remedy, advice = remedies.for_omitted(column), "try it as a predictor"
        else:
            remedy = remedies.for_distribution(fault, moments.skew, in_series)
        return self._check("distribution", outcome.name, figures, finding, remedy, advice)


def _in_turn(
    axes: Sequence[Axis],
    values: Floats,
    test: Callable[[Axis, Floats], Trend],
    judge: Callable[[Trend], Check],
    mend: Callable[[Axis, Floats], Floats],
) -> tuple[list[Judged], Floats]:
    """The clearest trend first, so that a column which only goes with the culprit is cleared."""
    found, rest = {}, values
    for first in sorted((test(axis, values) for axis in axes), key=lambda each: -each.deviate):
        own = first if rest is values else test(first.axis, rest)
        found[own.axis] = (check := judge(own)), own
        rest = rest if check.passed else mend(own.axis, rest)
    return [found[axis] for axis in axes], rest


def _worst_of_each(judged: Sequence[Judged]) -> list[Judged]:
    """A column may have been tested in several ways."""
    by_column: dict[str, list[Judged]] = {}
    for each in judged:
        by_column.setdefault(each[0].about, []).append(each)
    return [max(own, key=lambda each: (not each[0].passed, each[1].deviate)) for own in by_column.values()]
