"""The distribution of one column given others. Each `update` draws its parameters from filled-in data."""

from collections.abc import Callable

import numpy as np

from bayescli.imputation.columns import MOST_INDICATORS, Column
from bayescli.imputation.regression import group_sums, log_chances, logistic_draw, normal_noise
from bayescli.imputation.regressors import Basis, Given, Horseshoe, levelled
from bayescli.language.values import Floats, Indices, Mask

_MOST_COEFFICIENTS, _MOST_FOR_MANY_LABELS, _MOST_FOR_SPREAD = 200, 60, 30
# Worth a quarter of a row: it moves no estimate, but keeps a draw finite where predictors are collinear.
_RIDGE = 0.25
# Of the normal mixture. The concentration is low, so that components which the data do not need stay empty.
_COMPONENTS, _CONCENTRATION, _PRIOR_ROWS = 4, 0.05, 3
# The mixture's overall shares count as this many rows of each stratum.
_POOLED_ROWS = 10
_SCORING_STEPS, _MOST_LOG_SPREAD = 3, 5.0
_LEAST_VARIANCE = 1e-8
_CELLS_AT_ONCE = 2**20
_PLACES = 3
_NEGLIGIBLE = -60.0


def pick(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """A place along the first axis, by the weights; the first if all are zero."""
    noisy = rng.gumbel(size=log_weights.shape)
    noisy += log_weights
    return noisy.argmax(axis=0)


class Conditional:
    """Which class a value is in, and for a continuous value its score."""

    def __init__(self, column: Column, given: Given, values: Floats, known: Mask) -> None:
        self.column = column
        many = column.classes > MOST_INDICATORS
        most = _MOST_FOR_MANY_LABELS if many else _MOST_COEFFICIENTS // max(column.classes - 1, 1)
        self._basis = basis = Basis(given.design, column, values, known, most)
        self._classes: _Logistic | _Discriminant | None = None
        if column.classes > 1:
            self._classes = _Discriminant(column.classes) if many else _Logistic(column.classes, basis, given)
        self._scores = _NormalMixture(basis, given) if column.continuous else None

    def update(self, given: Given, values: Floats, weights: Floats, rng: np.random.Generator) -> None:
        given, classes = self._basis.of(given), self.column.class_of(values)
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
                chosen = pick(density + self.column.log_slopes(options), rng)
                values = options[chosen, np.arange(len(values))]
            self._scores.update(given, self.column.scores(values), weights[rest], rng)

    def draw(self, given: Given, count: int, rng: np.random.Generator) -> Floats:
        """Shaped (count, rows). NaN stands for a value that the column cannot take."""
        given, rows = self._basis.of(given), len(given.design)
        if self._scores and not self._classes:
            return self.column.values(self._scores.draw(given, count, rng))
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
        given = self._basis.of(given)
        if self._scores and not self._classes:
            return self._scores.log_density(given, self.column.scores(values))
        classes, rows = self.column.class_of(values), np.arange(values.shape[1])
        total = self._log_chances(given)[np.minimum(classes, self.column.classes - 1), rows]
        if self._scores:
            density = self._scores.log_density(given, self.column.scores(values))
            total = total + np.where(classes == len(self.column.atoms), density, 0)
        return total

    def _log_chances(self, given: Given) -> Floats:
        return self._classes.log_chances(given) if self._classes else np.zeros((1, len(given.design)))


class _GroupEffects:
    """Normal intercepts and slopes by group, for each of `width` linear predictors."""

    def __init__(self, given: Given, width: int, variance: float) -> None:
        self._effects = [np.zeros((width, 0)) for _ in given.varying]
        self._variances = np.full(len(given.varying), variance)

    def of(self, given: Given) -> Floats:
        total = np.zeros((1, len(given.design)))
        for number, (groups, x) in enumerate(given.varying):
            # An imputed label can bring a group that these rows have not had before.
            if (new := groups.max(initial=0) + 1 - self._effects[number].shape[1]) > 0:
                self._effects[number] = np.pad(self._effects[number], ((0, 0), (0, new)))
            total = total + self._effects[number][:, groups] * x
        return total

    def draw(self, given: Given, residuals: Floats, precisions: Floats, rng: np.random.Generator) -> None:
        """Exactly, for normal `residuals` from which the present effects have been taken."""
        for number, (groups, x) in enumerate(given.varying):
            (effects,) = self._effects[number]
            rest = residuals + effects[groups] * x
            total = np.bincount(groups, precisions * x**2, len(effects)) + 1 / self._variances[number]
            noise = rng.standard_normal(len(effects)) * np.sqrt(total)
            effects[:] = (np.bincount(groups, precisions * x * rest, len(effects)) + noise) / total
            residuals = rest - effects[groups] * x
            self._variances[number] = (0.05 + effects @ effects) / rng.chisquare(1 + len(effects))

    def walk(
        self,
        given: Given,
        log_likelihood: Callable[[], Floats],
        information: Floats,
        rng: np.random.Generator,
    ) -> None:
        """By Metropolis steps. The likelihood is each row's under the effects as they stand."""
        for number, (groups, x) in list(enumerate(given.varying)) * 3:
            effects, variance = self._effects[number], self._variances[number]
            size, before, heights = effects.shape[1], effects.copy(), []
            precision = len(effects) * (1 / variance + np.bincount(groups, information * x**2, size))
            for step in (0, 2 * rng.standard_normal(effects.shape) / np.sqrt(precision)):
                effects += step
                log_prior = -(effects**2).sum(axis=0) / (2 * variance)
                heights.append(np.bincount(groups, log_likelihood(), size) + log_prior)
            effects[:] = np.where(heights[1] - heights[0] > -rng.exponential(size=size), effects, before)
            self._variances[number] = (0.5 + (effects**2).sum()) / rng.chisquare(2 + effects.size)


class _NormalMixture:
    """A regression for the centre, and one for the log of the spread. Both have group effects.

    The scaled residuals are a mixture, which may be skewed or have peaks. Its shares differ by stratum.
    """

    def __init__(self, basis: Basis, given: Given) -> None:
        self._slopes, self._prior = np.zeros(basis.width), Horseshoe(basis.shrunk)
        self._spread_slopes = np.zeros(min(basis.width - 1, _MOST_FOR_SPREAD))
        self._spread_prior = Horseshoe(np.ones(len(self._spread_slopes), dtype=bool))
        self._effects, self._spread_effects = _GroupEffects(given, 1, 1.0), _GroupEffects(given, 1, 0.02)
        self._shares = np.full((_COMPONENTS, given.strata.max() + 1), 1 / _COMPONENTS)
        self._means: Floats = np.zeros(_COMPONENTS)
        self._variances: Floats = np.ones(_COMPONENTS)

    def update(self, given: Given, scores: Floats, weights: Floats, rng: np.random.Generator) -> None:
        residuals, spread = scores - self._centre(given), self._spread(given)
        component = pick(self._log_joint(given, residuals[None] / spread)[:, 0], rng)
        cells = component * self._shares.shape[1] + given.strata
        in_strata = np.bincount(cells, weights, self._shares.size).reshape(self._shares.shape)
        counts = in_strata.sum(axis=1)
        shares = rng.dirichlet(_CONCENTRATION + counts)
        self._shares = rng.gamma(_POOLED_ROWS * shares[:, None] + in_strata)
        self._shares /= self._shares.sum(axis=0)
        precisions = weights / (self._variances[component] * spread**2)
        self._effects.draw(given, residuals - spread * self._means[component], precisions, rng)
        left = scores - self._effects.of(given)[0]
        # The components' priors take their scale from all the residuals together.
        overall = ((residuals / spread) ** 2 * weights).sum() / weights.sum() + _LEAST_VARIANCE
        design = np.hstack([given.design, np.eye(_COMPONENTS)[component] * spread[:, None]])
        prior = np.diag(np.append(_RIDGE + self._prior.precisions, np.full(_COMPONENTS, 1 / overall)))
        # Their means average about 0, or the spread would move the centre.
        prior[-_COMPONENTS:, -_COMPONENTS:] += 100 * np.outer(shares, shares) / overall
        precision = (design.T * precisions) @ design + prior
        drawn = np.linalg.solve(precision, design.T @ (precisions * left)) + normal_noise(precision, rng)
        squares = np.bincount(component, weights * ((left - design @ drawn) / spread) ** 2, _COMPONENTS)
        self._variances = (_PRIOR_ROWS * overall / 2 + squares) / rng.chisquare(_PRIOR_ROWS + counts)
        self._slopes, self._means = drawn[:-_COMPONENTS], drawn[-_COMPONENTS:]
        self._prior.update(self._slopes**2, 1, rng)
        self._update_spread(given, left - given.design @ self._slopes, component, weights, rng)

    def _update_spread(
        self, given: Given, residuals: Floats, component: Indices, weights: Floats, rng: np.random.Generator
    ) -> None:
        """The slopes come from the normal approximation at their mode, which Fisher's scoring finds."""
        means, variances = self._means[component], self._variances[component]
        information = weights * (2 + means**2 / variances)

        def log_likelihood() -> Floats:
            spread = self._spread(given)
            return -weights * (np.log(spread) + (residuals / spread - means) ** 2 / (2 * variances))

        self._spread_effects.walk(given, log_likelihood, information, rng)
        design, prior = self._for_spread(given), 1 + self._spread_prior.precisions
        precision = (design.T * information) @ design + np.diag(prior)
        effects = self._spread_effects.of(given)[0]
        for _ in range(_SCORING_STEPS):
            scaled = residuals / self._spread_of(design, effects)
            gradient = design.T @ (weights * ((scaled - means) * scaled / variances - 1))
            step = np.linalg.solve(precision, gradient - prior * self._spread_slopes)
            self._spread_slopes += step / max(1, np.abs(design @ step).max())
        self._spread_slopes += normal_noise(precision, rng)
        self._spread_prior.update(self._spread_slopes**2, 1, rng)

    def draw(self, given: Given, count: int, rng: np.random.Generator) -> Floats:
        cumulative = np.cumsum(self._shares[:-1], axis=0)[:, given.strata]
        chances = rng.random((count, len(given.design)))
        component = (chances > cumulative[:, None]).sum(axis=0)
        scaled = self._means[component] + np.sqrt(self._variances)[component] * rng.standard_normal(
            chances.shape
        )
        return self._centre(given) + self._spread(given) * scaled

    @np.errstate(invalid="ignore")
    def log_density(self, given: Given, scores: Floats) -> Floats:
        spread = self._spread(given)
        joint = self._log_joint(given, (scores - self._centre(given)) / spread)
        highest = joint.max(axis=0)
        joint -= highest
        # Below this, a component adds nothing to a sum that is at least 1, and exp() is far slower.
        joint.clip(_NEGLIGIBLE, out=joint)
        return highest + np.log(np.exp(joint, out=joint).sum(axis=0) / spread)

    @np.errstate(divide="ignore")
    def _log_joint(self, given: Given, scaled: Floats) -> Floats:
        """Shaped (components, count, rows)."""
        means, variances = self._means[:, None, None], self._variances[:, None, None]
        heights = (np.log(self._shares)[:, None] - np.log(variances) / 2).take(given.strata, axis=2)
        joint = scaled - means
        joint *= joint
        joint /= 2 * variances
        return np.subtract(heights, joint, out=joint)

    def _centre(self, given: Given) -> Floats:
        return given.design @ self._slopes + self._effects.of(given)[0]

    def _for_spread(self, given: Given) -> Floats:
        return levelled(given.design[:, 1 : 1 + len(self._spread_slopes)])

    def _spread(self, given: Given) -> Floats:
        return self._spread_of(self._for_spread(given), self._spread_effects.of(given)[0])

    def _spread_of(self, design: Floats, effects: Floats) -> Floats:
        logs = design @ self._spread_slopes + effects
        return np.exp(logs.clip(-_MOST_LOG_SPREAD, _MOST_LOG_SPREAD))


class _Logistic:
    """A multinomial regression with group effects."""

    def __init__(self, classes: int, basis: Basis, given: Given) -> None:
        self._classes, self._effects = classes, _GroupEffects(given, classes - 1, 1.0)
        self._slopes: Floats = np.empty(0)
        self._prior = Horseshoe(basis.shrunk)

    def update(self, given: Given, classes: Indices, weights: Floats, rng: np.random.Generator) -> None:
        seen = (classes == np.arange(self._classes)[:, None]) * weights
        self._slopes = logistic_draw(given.design, seen, rng, self._effects.of(given), self._prior.precisions)
        slopes = self._slopes.reshape(self._classes - 1, -1)
        squares = 2 * ((slopes**2).sum(axis=0) - slopes.sum(axis=0) ** 2 / self._classes)
        self._prior.update(squares, len(slopes), rng)
        self._effects.walk(given, lambda: (self.log_chances(given) * seen).sum(axis=0), weights / 5, rng)

    def log_chances(self, given: Given) -> Floats:
        return log_chances(given.design, self._slopes, self._effects.of(given))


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
