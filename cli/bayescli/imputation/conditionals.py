"""The distribution of one column given others. Each `update` draws its parameters from filled-in data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.imputation.columns import MOST_INDICATORS, Column
from bayescli.imputation.regression import group_sums, log_chances, logistic_draw, normal_noise, standardised
from bayescli.language.values import Floats, Indices

_MOST_PREDICTORS = 60
_MOST_LOGISTIC_COEFFICIENTS = 200
_ROWS_FOR_A_PREDICTOR = 5
# Worth a quarter of a row: it moves no estimate, but keeps a draw finite where predictors are collinear.
_RIDGE = 0.25
# Of the normal mixture. The concentration is low, so that components which the data do not need stay empty.
_COMPONENTS, _CONCENTRATION, _PRIOR_ROWS = 4, 0.05, 3
_LEAST_VARIANCE = 1e-8
_CELLS_AT_ONCE = 2**20
_PLACES = 3


@dataclass(frozen=True, eq=False)
class Given:
    """Rows of predictors, the first of them constant, and each row's group in every grouping."""

    design: Floats
    groups: Sequence[Indices]

    def take(self, rows: np.ndarray) -> "Given":
        return Given(self.design[rows], [each[rows] for each in self.groups])


def pick(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """A place along the first axis, by the weights; the first if all are zero."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)


class Conditional:
    """Which class a value is in, and for a continuous value its score. `sizes` count the groups."""

    def __init__(self, column: Column, given: Given, values: Floats, sizes: Sequence[int]) -> None:
        self.column = column
        most = min(_MOST_PREDICTORS, len(values) // _ROWS_FOR_A_PREDICTOR)
        self._classes: _Logistic | _Discriminant | None = None
        if column.classes > MOST_INDICATORS:
            self._classes = _Discriminant(column.classes)
        elif column.classes > 1:
            self._classes = _Logistic(column.classes, sizes)
            most = min(most, _MOST_LOGISTIC_COEFFICIENTS // (column.classes - 1))
        self._used = _strongest(given.design, column, values, max(most, 1))
        self._scores = _NormalMixture(len(self._used), sizes) if column.continuous else None

    def update(self, given: Given, values: Floats, weights: Floats, rng: np.random.Generator) -> None:
        given, classes = self._narrowed(given), self.column.class_of(values)
        if self._classes:
            self._classes.update(given, classes, weights, rng)
        if self._scores:
            rest = classes == len(self.column.atoms)
            given, values = given.take(rest), values[rest]
            if self.column.whole:
                # Unrounded, or the mixture would spend a narrow component on each number.
                spread = (np.arange(_PLACES)[:, None] + rng.random(len(values))) / _PLACES - 0.5
                options = np.rint(values) + spread
                density = self._scores.log_density(given, self.column.scores(options))
                values = options[pick(density + self.column.log_slopes(options), rng), range(len(values))]
            self._scores.update(given, self.column.scores(values), weights[rest], rng)

    def draw(self, given: Given, count: int, rng: np.random.Generator) -> Floats:
        """Shaped (count, rows). NaN stands for a value that the column cannot take."""
        given, rows = self._narrowed(given), len(given.design)
        classes = np.zeros((count, rows), dtype=np.intp)
        step = max(1, _CELLS_AT_ONCE // (count * self.column.classes))
        for first in range(0, rows if self._classes else 0, step):
            some = np.arange(first, min(first + step, rows))
            cumulative = np.cumsum(np.exp(self._log_chances(given.take(some))), axis=0)
            classes[:, some] = (rng.random((count, 1, len(some))) > cumulative[:-1]).sum(axis=1)
        atoms = np.append(self.column.atoms, np.nan)[classes]
        if not self._scores:
            return atoms
        return np.where(np.isnan(atoms), self.column.values(self._scores.draw(given, count, rng)), atoms)

    def log_density(self, given: Given, values: Floats) -> Floats:
        """For values shaped (count, rows). Of the score, where a value is not an atom."""
        given, classes = self._narrowed(given), self.column.class_of(values)
        total = self._log_chances(given)[np.minimum(classes, self.column.classes - 1), range(values.shape[1])]
        if self._scores:
            density = self._scores.log_density(given, self.column.scores(values))
            total = total + np.where(classes == len(self.column.atoms), density, 0)
        return total

    def _log_chances(self, given: Given) -> Floats:
        return self._classes.log_chances(given) if self._classes else np.zeros((1, len(given.design)))

    def _narrowed(self, given: Given) -> Given:
        return Given(given.design[:, self._used], given.groups)


def _strongest(design: Floats, column: Column, values: Floats, most: int) -> Indices:
    """The constant and all the predictors; if they are too many, those most tied to the column."""
    predictors = standardised(design[:, 1:])
    if column.classes > MOST_INDICATORS:
        classes = column.class_of(values)
        tied = group_sums(predictors, classes) / np.sqrt(np.maximum(np.bincount(classes), 1))[:, None]
    else:
        tied = standardised(column.as_predictors(values)).T @ predictors
    return np.append(0, 1 + np.sort(np.argsort(-(tied**2).sum(axis=0), kind="stable")[:most]))


class _NormalMixture:
    """A linear regression with group intercepts, whose residuals may be skewed or have several peaks."""

    def __init__(self, columns: int, sizes: Sequence[int]) -> None:
        self._slopes: Floats = np.zeros(columns)
        self._effects = [np.zeros(size) for size in sizes]
        self._group_variances = np.ones(len(sizes))
        self._shares = np.full(_COMPONENTS, 1 / _COMPONENTS)
        self._means: Floats = np.zeros(_COMPONENTS)
        self._variances: Floats = np.ones(_COMPONENTS)

    def update(self, given: Given, scores: Floats, weights: Floats, rng: np.random.Generator) -> None:
        component = pick(self._log_joint(scores - self._centre(given)), rng)
        precisions = weights / self._variances[component]
        for number, groups in enumerate(given.groups):
            effects = self._effects[number]
            rest = scores - self._centre(given) - self._means[component] + effects[groups]
            total = np.bincount(groups, precisions, len(effects)) + 1 / self._group_variances[number]
            noise = rng.standard_normal(len(effects)) * np.sqrt(total)
            effects[:] = (np.bincount(groups, precisions * rest, len(effects)) + noise) / total
            self._group_variances[number] = (0.05 + effects @ effects) / rng.chisquare(1 + len(effects))
        left = scores - self._of_groups(given)
        # The components' priors take their scale from all the residuals together.
        overall = np.average((left - given.design @ self._slopes) ** 2, weights=weights) + _LEAST_VARIANCE
        design = np.hstack([given.design, np.eye(_COMPONENTS)[component]])
        prior = np.append(np.full(len(self._slopes), _RIDGE), np.full(_COMPONENTS, 1 / overall))
        precision = (design.T * precisions) @ design + np.diag(prior)
        drawn = np.linalg.solve(precision, design.T @ (precisions * left)) + normal_noise(precision, rng)
        counts = np.bincount(component, weights, _COMPONENTS)
        squares = np.bincount(component, weights * (left - design @ drawn) ** 2, _COMPONENTS)
        self._variances = (_PRIOR_ROWS * overall / 2 + squares) / rng.chisquare(_PRIOR_ROWS + counts)
        self._shares = rng.dirichlet(_CONCENTRATION + counts)
        self._slopes, self._means = drawn[:-_COMPONENTS], drawn[-_COMPONENTS:]
        level = self._shares @ self._means
        self._slopes[0] += level
        self._means -= level

    def draw(self, given: Given, count: int, rng: np.random.Generator) -> Floats:
        component = rng.choice(_COMPONENTS, (count, len(given.design)), p=self._shares)
        return self._centre(given) + rng.normal(self._means[component], np.sqrt(self._variances)[component])

    @np.errstate(invalid="ignore")
    def log_density(self, given: Given, scores: Floats) -> Floats:
        joint = self._log_joint((scores - self._centre(given)).ravel())
        highest = joint.max(axis=0)
        return (highest + np.log(np.exp(joint - highest).sum(axis=0))).reshape(scores.shape)

    @np.errstate(divide="ignore")
    def _log_joint(self, residuals: Floats) -> Floats:
        heights = np.log(self._shares) - np.log(self._variances) / 2
        return heights[:, None] - (residuals - self._means[:, None]) ** 2 / (2 * self._variances[:, None])

    def _centre(self, given: Given) -> Floats:
        return given.design @ self._slopes + self._of_groups(given)

    def _of_groups(self, given: Given) -> Floats | float:
        return sum(effects[groups] for effects, groups in zip(self._effects, given.groups, strict=True))


class _Logistic:
    """A multinomial regression with group intercepts, which move by Metropolis steps."""

    def __init__(self, classes: int, sizes: Sequence[int]) -> None:
        self._classes, self._effects = classes, [np.zeros((classes - 1, size)) for size in sizes]
        self._group_variances = np.ones(len(sizes))
        self._slopes: Floats = np.empty(0)

    def update(self, given: Given, classes: Indices, weights: Floats, rng: np.random.Generator) -> None:
        seen = (classes == np.arange(self._classes)[:, None]) * weights
        self._slopes = logistic_draw(given.design, seen, rng, self._of_groups(given))
        for number in list(range(len(given.groups))) * 3:
            effects, groups = self._effects[number], given.groups[number]
            size, variance = effects.shape[1], self._group_variances[number]
            information = len(effects) * (1 / variance + np.bincount(groups, weights, size) / 5)
            before, heights = effects.copy(), []
            for step in (0, 2 * rng.standard_normal(effects.shape) / np.sqrt(information)):
                effects += step
                likelihood = np.bincount(groups, (self.log_chances(given) * seen).sum(axis=0), size)
                heights.append(likelihood - (effects**2).sum(axis=0) / (2 * variance))
            effects[:] = np.where(heights[1] - heights[0] > -rng.exponential(size=size), effects, before)
            self._group_variances[number] = (0.5 + (effects**2).sum()) / rng.chisquare(2 + effects.size)

    def log_chances(self, given: Given) -> Floats:
        return log_chances(given.design, self._slopes, self._of_groups(given))

    def _of_groups(self, given: Given) -> Floats | float:
        return sum(effects[:, groups] for effects, groups in zip(self._effects, given.groups, strict=True))


class _Discriminant:
    """For many labels: the predictors are normal about a mean for each label, and those means are normal."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._slopes = self._heights = np.empty(0)

    def update(self, given: Given, classes: Indices, weights: Floats, rng: np.random.Generator) -> None:
        centre = given.design.mean(axis=0)
        x, sizes = given.design - centre, np.bincount(classes, minlength=self._classes)[:, None]
        means = group_sums(x, classes, self._classes) / np.maximum(sizes, 1)
        within = x - means[classes]
        covariance = (within.T @ within + np.eye(len(centre))) / (len(x) - np.count_nonzero(sizes) + 1)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        means = means @ whitening
        variance = np.maximum((sizes * means**2).sum(axis=0) - len(sizes), 0) / len(x)
        trust = sizes * variance / (sizes * variance + 1)
        means = trust * means + np.sqrt((1 - trust) * variance) * rng.standard_normal(means.shape)
        self._slopes = means @ whitening.T
        shares = rng.dirichlet(0.5 + np.bincount(classes, weights, self._classes))
        self._heights = np.log(shares) - (means**2).sum(axis=1) / 2 - self._slopes @ centre

    def log_chances(self, given: Given) -> Floats:
        odds = self._slopes @ given.design.T + self._heights[:, None]
        odds -= odds.max(axis=0)
        return odds - np.log(np.exp(odds).sum(axis=0))
