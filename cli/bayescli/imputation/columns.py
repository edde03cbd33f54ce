"""What values a column can take, and the scale on which it is regressed on the others."""

from dataclasses import replace

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices

MOST_INDICATORS = 15
_FEW_VALUES = 7
_ATOM_SHARE, _ATOM_ROWS = 0.1, 5
_LEAST_FOR_A_DENSITY = 4
# In log-likelihood. Gaps that depend on the outcome skew the observed values a little by themselves.
_WORTH_A_TRANSFORM = 4.0


@immutable(eq=False)
class Column:
    """`atoms` are values with a probability of their own: labels, a short scale, or a heap of zeros.

    If it is `continuous`, other values lie between `lower` and `upper`. They are made roughly normal by a
    `power` of their distance from `origin` (0 for the log), or with no power by the logit. Where the column
    is `whole`, they stand for the nearest whole number.
    """

    atoms: Floats
    continuous: bool = False
    whole: bool = False
    lower: float = -np.inf
    upper: float = np.inf
    origin: float = 0.0
    unit: float = 1.0
    power: float | None = 1.0
    centre: float = 0.0
    spread: float = 1.0

    @property
    def classes(self) -> int:
        """One for each atom, and a last one for all other values."""
        return len(self.atoms) + self.continuous

    def class_of(self, values: Floats) -> Indices:
        if not self.atoms.size:
            return np.zeros(values.shape, dtype=np.intp)
        places = np.searchsorted(self.atoms, values)
        return np.where(np.append(self.atoms, np.nan)[places] == values, places, len(self.atoms))

    @np.errstate(all="ignore")
    def scores(self, values: Floats) -> Floats:
        x = (values - self.origin) / self.unit
        curved = np.log(x / (1 - x)) if self.power is None else x**self.power if self.power else np.log(x)
        return (curved - self.centre) / self.spread

    @np.errstate(all="ignore")
    def values(self, scores: Floats) -> Floats:
        """NaN where the column cannot take the value."""
        curved = self.centre + self.spread * scores
        if self.power is None:
            x = 1 / (1 + np.exp(-curved))
        else:
            x = np.sign(curved) * np.abs(curved) ** (1 / self.power) if self.power else np.exp(curved)
        x = self.origin + self.unit * x
        return np.where((x > self.lower) & (x < self.upper), x, np.nan)

    @np.errstate(all="ignore")
    def log_slopes(self, values: Floats) -> Floats:
        """Of the scores, against the values."""
        x, power = (values - self.origin) / self.unit, self.power
        slopes = 1 / (x * (1 - x)) if power is None else (power or 1) * x ** (power - 1)
        return np.log(slopes) - np.log(self.unit) - np.log(self.spread)

    def recorded(self, values: Floats) -> Floats:
        return np.rint(values) + 0.0 if self.whole else values

    def as_predictors(self, values: Floats) -> Floats:
        """Indicators of the classes, then the score and its square. All are 0 for a missing value."""
        classes = self.class_of(values)
        shown = range(1, self.classes) if self.classes <= MOST_INDICATORS else ()
        columns = [1.0 * (classes == number) for number in shown]
        if self.continuous:
            scores = self.scores(values)
            scores = np.where((classes == len(self.atoms)) & np.isfinite(scores), scores, 0)
            # Levelled off, so that two columns cannot drive each other's gaps ever further out.
            columns += [scores, np.minimum(scores**2, 9) / 2]
        return np.array(columns).reshape(len(columns), len(values)).T * ~np.isnan(values)[:, None]


def learn_column(observed: Floats, labelled: bool, unbounded: bool = False, cut_off: bool = False) -> Column:
    """With `cut_off`, gaps are known to hide an end of the column, so what looks like its end is none."""
    distinct, counts = np.unique(observed, return_counts=True)
    whole = bool((distinct == np.rint(distinct)).all())
    heaped = counts >= max(_ATOM_SHARE * len(observed), _ATOM_ROWS)
    if whole and len(distinct) > 1:
        heaped[1:-1] = False
        heaped[[0, -1]] &= counts[[0, -1]] > counts[[1, -2]]
    # A count that thins out may go higher than was seen. A rating may not.
    is_count = whole and distinct[0] == 0 and counts[-1] < _ATOM_SHARE * len(observed)
    few = len(distinct) <= min(_FEW_VALUES, len(observed) / 2) and not is_count
    few |= (~heaped).sum() < _LEAST_FOR_A_DENSITY
    if cut_off:
        heaped, few = np.zeros_like(heaped), False
    if labelled or few:
        return Column(distinct)
    rest, margin = observed[~np.isin(observed, distinct[heaped])], 0.5 * whole
    lower = -np.inf if distinct[0] < 0 else margin if distinct[0] > 0 else -margin
    upper = 1.0 if lower == 0 and distinct[-1] <= 1 else np.inf
    lower = distinct[0] + margin if heaped[0] else lower
    upper = distinct[-1] - margin if heaped[-1] else upper
    plain = Column(distinct[heaped], True, whole, unit=float(np.abs(rest).max()))
    if unbounded:
        return _standardised(plain, rest)
    plain = replace(plain, lower=lower, upper=upper)
    candidates = [plain]
    if np.isfinite(lower):
        candidates += [replace(plain, origin=min(lower, 0), power=power) for power in (0.5, 0)]
    if np.isfinite(upper - lower):
        candidates.append(replace(plain, origin=lower, unit=upper - lower, power=None))
    fits = [_normality(each, rest) - _WORTH_A_TRANSFORM * (each is not plain) for each in candidates]
    return _standardised(candidates[np.argmax(fits)], rest)


def _standardised(column: Column, values: Floats) -> Column:
    scores = column.scores(values)
    return replace(column, centre=float(scores.mean()), spread=float(scores.std()) or 1.0)


@np.errstate(all="ignore")
def _normality(column: Column, values: Floats) -> float:
    """The values' log-likelihood if their scores are normal, as Box and Cox (1964) compare transforms."""
    height = column.log_slopes(values).sum() - len(values) * np.log(column.scores(values).std())
    return float(height) if np.isfinite(height) else -np.inf
