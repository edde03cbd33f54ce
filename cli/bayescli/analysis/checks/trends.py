"""Whether some numbers follow a column: a regression on polynomials of rising degree, or on its labels."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from bayescli.analysis.checks.significance import f_deviate, one_sided
from bayescli.analysis.checks.timeline import Timeline
from bayescli.immutable import immutable
from bayescli.language import calendar
from bayescli.language.values import Floats, Indices, Value

Pattern = Literal["curve", "labels", "weekday", "month"]

_BINS, _MOST_LABELS = 100, 30
_LEAST_IN_A_LABEL, _ROWS_FOR_A_DEGREE = 5, 8
_HIGHEST_DEGREE = 10
_PLAINLY_DEPENDENT = 2.0
_CYCLES: dict[Pattern, int] = {"weekday": 21, "month": 700}  # the days that the dates must span


@immutable(eq=False)
class Axis:
    """A column's rows in bins, at `places`. A row that is in none has the code after the last.

    `basis` is shaped (bins + 1, degrees). Over the rows its columns are orthonormal, and sum to 0.
    """

    name: str
    pattern: Pattern
    column: Value
    codes: Indices
    places: Floats
    basis: Floats

    def degrees(self, wanted: Sequence[int]) -> list[int]:
        """Labels have no order, so they are taken all at once."""
        most = self.basis.shape[1]
        return sorted({min(each, most) for each in wanted}) if self.pattern == "curve" else [most]

    def coefficients(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.basis)) @ self.basis

    def curve(self, values: Floats, degree: int = _HIGHEST_DEGREE) -> Floats:
        """In each bin, about the values' mean."""
        [degree] = self.degrees([degree])
        return self.basis[:, :degree] @ self.coefficients(values)[:degree]

    def relative_spread(self, centred: Floats, degree: int) -> Floats:
        """In each bin, with a floor that keeps a polynomial from reaching 0."""
        sizes = np.abs(centred)
        return np.maximum(1 + self.curve(sizes, degree) / (sizes.mean() or 1), 0.25)


@immutable(eq=False)
class Trend:
    """`size` is the sd of the curve over the rows, less what chance adds. `degree` is the most telling."""

    axis: Axis
    degree: int
    size: float
    deviate: float
    p: float


def axes_of(name: str, column: Value) -> Iterator[Axis]:
    """Dates may also have a weekly and a yearly cycle."""
    is_labels = column.is_categorical or len(np.unique(column.numbers[~column.missing])) == 2
    found = [_labelled(name, "labels", column.as_labels()) if is_labels else _curved(name, column)]
    if column.kind == "date" and not is_labels and not column.missing.all():
        span = np.ptp(column.numbers[~column.missing])
        cycles = (part for part, least in _CYCLES.items() if span >= least)
        found += [_labelled(name, part, calendar.PARTS[part](column.numbers).as_labels()) for part in cycles]
    return (axis for axis in found if axis)


def binned(numbers: Floats, bins: int) -> tuple[Indices, Floats]:
    """Bins of about equal counts that keep ties together: each row's, and each one's mean."""
    known = np.isfinite(numbers)
    _, kind, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if len(counts) > bins:
        middles = (np.cumsum(counts) - counts / 2) * bins // len(kind)
        kind = np.unique(middles, return_inverse=True)[1][kind]
    places = np.bincount(kind, numbers[known]) / np.bincount(kind)
    codes = np.full(len(numbers), len(places))
    codes[known] = kind
    return codes, places


def _curved(name: str, column: Value) -> Axis | None:
    codes, places = binned(column.numbers, _BINS)
    counts = np.bincount(codes)[: len(places)]
    if (degree := min(_HIGHEST_DEGREE, len(places) - 1, int(counts.sum()) // _ROWS_FOR_A_DEGREE)) < 1:
        return None
    # Halfway between values and ranks, so that neither a far value nor a crowd takes up all the detail.
    position = (places - places[0]) / np.ptp(places) + (np.cumsum(counts) - counts / 2) / counts.sum() - 1
    basis = _orthonormal(np.vander(position, degree + 1, increasing=True), counts)
    return Axis(name, "curve", column, codes, places, basis)


def _labelled(name: str, pattern: Pattern, column: Value) -> Axis | None:
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    kept = np.flatnonzero(counts >= _LEAST_IN_A_LABEL)
    if not 2 <= len(kept) <= _MOST_LABELS:
        return None
    lookup = np.full(len(counts) + 1, len(kept))
    lookup[kept] = np.arange(len(kept))
    basis = _orthonormal(np.tri(len(kept)), counts[kept])
    return Axis(name, pattern, column, lookup[column.codes], kept.astype(float), basis)


def _orthonormal(columns: Floats, counts: Indices) -> Floats:
    """The first column is the constant, and is left out."""
    roots = np.sqrt(counts)[:, None]
    return np.pad(np.linalg.qr(columns * roots)[0][:, 1:] / roots, ((0, 1), (0, 0)))


def trend(
    axis: Axis, values: Floats, degrees: Sequence[int], times: Sequence[Timeline], uneven: bool = False
) -> Trend:
    """It allows for dependence along `times`, and if `uneven` for rows that differ in their spread."""
    fits = [_Fit(axis, values - values.mean(), degree) for degree in axis.degrees(degrees)]
    factors = [
        max((each.inflation(fit.scores, fit.degree + 1) for each in times), default=1.0) for fit in fits
    ]
    if factors[-1] > _PLAINLY_DEPENDENT:  # A high degree then follows the wandering, and hides most of it.
        factors = [
            max(own, factors[0] * fits[0].variance / fit.variance)
            for own, fit in zip(factors, fits, strict=True)
        ]
    found = [
        (fit.deviate(own, uneven), fit.degree, fit.size(own)) for own, fit in zip(factors, fits, strict=True)
    ]
    deviate, degree, _ = max(found)
    return Trend(
        axis, degree, max(size for *_, size in found), deviate, min(1.0, one_sided(deviate) * len(fits))
    )


@immutable(eq=False)
class _Fit:
    """Least squares on the first of an axis's basis. `inflation` multiplies the coefficients' variance."""

    axis: Axis
    centred: Floats
    degree: int

    @cached_property
    def basis(self) -> Floats:
        return self.axis.basis[:, : self.degree]

    @cached_property
    def coefficients(self) -> Floats:
        return self.axis.coefficients(self.centred)[: self.degree]

    @cached_property
    def rest(self) -> Floats:
        return self.centred - (self.basis @ self.coefficients)[self.axis.codes]

    @property
    def freedom(self) -> int:
        return len(self.centred) - self.degree - 1

    @cached_property
    def variance(self) -> float:
        return max(float(self.rest @ self.rest) / self.freedom, 1e-12)

    @property
    def scores(self) -> Floats:
        return self.basis[self.axis.codes].T * self.rest

    def size(self, inflation: float) -> float:
        by_chance = self.degree * self.variance * inflation
        return (max(float(self.coefficients @ self.coefficients) - by_chance, 0) / len(self.centred)) ** 0.5

    def deviate(self, inflation: float, uneven: bool) -> float:
        """If `uneven`, it must hold under a smooth spread, and under MacKinnon and White's HC3 sandwich."""
        own = self.coefficients
        statistic = float(own @ own) / self.variance
        if uneven:
            # A spread that looks low at one end is often chance, and would make a trend of a single row.
            relative = np.maximum(self.axis.relative_spread(self.rest, 2), 1)
            smooth = self.variance * np.bincount(self.axis.codes, minlength=len(self.basis)) * relative**2
            left_in = np.maximum(1 - 1 / len(self.rest) - (self.basis**2).sum(axis=1), 1e-6)
            squares = np.bincount(self.axis.codes, self.rest**2, len(self.basis)) / left_in**2
            each = ((self.basis.T * x) @ self.basis for x in (smooth, squares + 1e-3 * self.variance))
            statistic = min(float(own @ np.linalg.solve(covariance, own)) for covariance in each)
        return f_deviate(statistic / inflation / self.degree, self.degree, self.freedom)
