"""The residuals along predictors and times, and in order, for their pictures."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.checks.outcome import Judged
from bayescli.analysis.checks.records import Check, Quantiles, Smooth
from bayescli.analysis.checks.residuals import Residuals
from bayescli.analysis.checks.significance import normal_quantiles
from bayescli.analysis.checks.timeline import Timeline
from bayescli.analysis.checks.trends import Axis, binned
from bayescli.language.values import Floats

_LEADING, _MOST = 3, 6
_DEGREE, _SPREAD_DEGREE = 4, 3
_MOST_PERIODS, _ROWS_IN_A_PERIOD = 60, 4
_MOST_QUANTILES = 400
_ALL_AT_ONCE = 3.0  # standard errors that all of a sample's quantiles keep within, about 19 times in 20


def predictor_smooths(
    residuals: Residuals, axes: Sequence[Axis], judged: Sequence[Judged]
) -> tuple[Smooth, ...]:
    """Those with a failed check, and then the first of `axes`."""
    failed = [(check, trend) for check, trend in judged if not check.passed]
    shown = dict.fromkeys(trend.axis for _, trend in failed)
    others = [axis for axis in axes if axis not in shown and axis.pattern in ("curve", "labels")]
    every = [*shown, *others[: max(0, _LEADING - len(shown))]][:_MOST]
    return tuple(
        _smooth(residuals, axis, [each for each in failed if each[1].axis is axis]) for axis in every
    )


def _smooth(residuals: Residuals, axis: Axis, failed: Sequence[Judged]) -> Smooth:
    [degree] = axis.degrees([max([_DEGREE, *(trend.degree for _, trend in failed)])])
    mean = residuals.means.mean() + axis.curve(residuals.means, degree)

    def spread_of(values: Floats) -> Floats:
        relative = axis.relative_spread(rest := values - mean[axis.codes], _SPREAD_DEGREE)
        return relative * (rest / relative[axis.codes]).std()

    spread, leverage = spread_of(residuals.values), (axis.basis[:, :degree] ** 2).sum(axis=1)
    error = spread_of(residuals.means) * np.sqrt(1 / len(residuals.rows) + leverage)
    name = axis.name if axis.pattern in ("curve", "labels") else f"{axis.pattern} of {axis.name}"
    checks = tuple(check for check, _ in failed)
    return Smooth(name, axis.column, axis.places, mean[:-1], error[:-1], spread[:-1], checks)


def time_smooth(values: Floats, timeline: Timeline, check: Check) -> Smooth:
    """Plain means of short periods, each with the error that it would have if rows were independent."""
    codes, places = binned(timeline.column.numbers, min(_MOST_PERIODS, len(values) // _ROWS_IN_A_PERIOD))
    counts, sums = (np.bincount(codes, each)[: len(places)] for each in (None, values))
    spread, failed = np.full(len(places), values.std()), () if check.passed else (check,)
    return Smooth(timeline.name, timeline.column, places, sums / counts, spread / counts**0.5, spread, failed)


def quantiles(values: Floats) -> Quantiles:
    """Every one in the tails. The log odds of a uniform order statistic are close to normal."""
    count, ranks = len(values), np.arange(len(values))
    if count > _MOST_QUANTILES:
        spaced = count / (1 + np.exp(np.linspace(1, -1, _MOST_QUANTILES) * np.log(2 * count)))
        ranks = np.unique(spaced.astype(np.intp))
    below, above = ranks + 0.5, count - ranks - 0.5
    reach = _ALL_AT_ONCE * np.sqrt(1 / below + 1 / above)
    ends = (normal_quantiles(1 / (1 + above / below * np.exp(-side * reach))) for side in (0, -1, 1))
    return Quantiles(np.sort(values)[ranks], *ends)
