"""Starts for a mixture. Rows are shared out by EM for normal regressions on the link's scale.

That is only roughly the model, but it runs for many first guesses at once, and the climbs do the rest.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from bayescli.families.base import Family
from bayescli.families.mixture.family import Mixture
from bayescli.families.mixture.rounding import least_sigma, rounding_step
from bayescli.families.mixture.shares import THETA
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks

_RANDOM_GUESSES, _EM_STEPS, _MOST_KEPT = 8, 25, 5
_SMALL_SHARES = (0.02, 0.1)
_WIDEST = 30  # more columns than this are left to the climbs
# In log-likelihood. A sharing this far behind the best is no rival; two this close are taken as one.
_FAR_BEHIND, _SAME = 30.0, 0.3
_MOST_PERMUTED = 3


@immutable(eq=False)
class ComponentStarts:
    """`model` has one outcome. Its terms other than coefficients stay as they are at `mode`.

    A sharing gives each row's probability of each component, shaped (components, rows).
    """

    model: Model
    family: Mixture
    mode: Blocks
    rng: np.random.Generator

    @np.errstate(all="ignore")
    def points(self) -> list[Blocks]:
        return [self._point(each) for sharing in self._sharings() for each in self._numberings(sharing)]

    @cached_property
    def _weights(self) -> Floats:
        weights = self.model.rows.observed.row_weights
        return weights * np.isfinite([self._on_link(each) for each in self.family.components]).all(axis=0)

    @cached_property
    def _problems(self) -> list[tuple[Floats, Floats, list[int]]]:
        """For each mean: its free columns, what they are to explain, and their places in `b`."""
        model, found = self.model, []
        for name, family in self.family.parts.items():
            columns, places = self._columns(key := model.outcome.key(name))
            rest = model.centred.designs[key].value(key, self.mode)[0] - columns @ self.mode["b"][places, 0]
            found.append((columns, np.where(self._weights > 0, self._on_link(family) - rest, 0), places))
        return found

    def _columns(self, key: str) -> tuple[Floats, list[int]]:
        term = self.model.coefficients
        own = term.places[key][: min(term.steady[key], _WIDEST)]
        places = [place for place in own if self.model.b.priors[place].free]
        return self.model.centred.designs[key][term].values[:, [n - own.start for n in places]], places

    def _on_link(self, family: Family) -> Floats:
        y, trials = self.model.rows.observed.modelled, self.model.rows.observed.trials
        if family.discrete:
            y = (y + 0.5) / (1 if trials is None else trials + 1)
        return np.log(y) if family.exponentiates else family.link.forward(y)

    def _sharings(self) -> Iterator[Floats]:
        """The likeliest few that differ."""
        y, weights = self._problems[0][1], self._weights
        together = np.column_stack([np.ones(len(y)), *(columns for columns, _, _ in self._problems)])
        vectors, sizes, _ = np.linalg.svd(together / (np.abs(together).max(axis=0) + 1e-300), False)
        basis = vectors[:, sizes > 1e-8 * sizes[0]]
        residuals = y - basis @ _least_squares(basis, y, weights)
        sharings = self._guesses(basis, residuals)
        sample = self.model.outcome.sample(self.model.rows.observed, 0.0)
        rounding = 0 if self.family.discrete else rounding_step(sample) / sample.spread(sample.y)
        least = least_sigma(rounding) * sample.spread(y)
        for _ in range(_EM_STEPS):
            counted = sharings * weights
            misses = residuals - _least_squares(basis, residuals, counted) @ basis.T
            sds = np.maximum(self._sds(misses, counted, residuals), least)[..., None]
            joint = (counted.sum(axis=-1, keepdims=True) + 0.5) / sds * np.exp(-0.5 * (misses / sds) ** 2)
            joint += 1e-300
            sharings = joint / (totals := joint.sum(axis=1, keepdims=True))
        heights, kept = np.nan_to_num(np.log(totals[:, 0]) @ weights, nan=-np.inf), list[float]()
        for n in np.argsort(-heights):
            is_new = not kept or kept[0] - _FAR_BEHIND < heights[n] < kept[-1] - _SAME
            if is_new and len(kept) < _MOST_KEPT:
                kept.append(heights[n])
                yield sharings[n]

    def _guesses(self, basis: Floats, residuals: Floats) -> Floats:
        """Cuts at quantiles, at the widest gaps and by distance from the middle; random points or lines."""
        count, rng, chances = len(self.family.components), self.rng, self._weights / self._weights.sum()
        even, ordered = np.arange(1, count) / count, np.sort(residuals[chances > 0])
        shares = [even]
        for small in _SMALL_SHARES:
            rest = np.arange(count - 1) / (count - 1) * (1 - small) + small
            shares += [rest, 1 - rest[::-1]]
        cuts = [np.quantile(residuals, each, weights=chances, method="inverted_cdf") for each in shares]
        cuts.append(ordered[np.sort(np.argsort(-np.diff(ordered))[: count - 1])])
        labels = [np.searchsorted(each, residuals) for each in cuts]
        distances = np.abs(residuals - np.median(ordered))
        labels.append(np.searchsorted(np.quantile(distances, np.sqrt(even)), distances))
        for _ in range(_RANDOM_GUESSES):
            centres = [rng.choice(residuals, p=chances)]
            while len(centres) < count:  # as in k-means++
                odds = chances * (np.abs(residuals - np.c_[centres]).min(axis=0) ** 2 + 1e-300)
                centres.append(rng.choice(residuals, p=odds / odds.sum()))
            labels.append(np.abs(residuals - np.c_[centres]).argmin(axis=0))
        for _ in range(2 * _RANDOM_GUESSES * (basis.shape[1] > 1)):
            few = rng.multinomial(basis.shape[1] + 1, chances, count) + 1e-3 * chances
            labels.append(np.abs(residuals - _least_squares(basis, residuals, few) @ basis.T).argmin(axis=0))
        return 1.0 * (np.array(labels)[:, None] == np.arange(count)[:, None])

    def _sds(self, misses: Floats, counted: Floats, whole: Floats) -> Floats:
        """With one more row that misses by a tenth of the whole spread, so that none can be 0."""
        spare = np.average(whole**2, weights=self._weights) / 100
        return np.sqrt(((counted * misses**2).sum(axis=-1) + spare) / (counted.sum(axis=-1) + 1))

    def _numberings(self, sharing: Floats) -> Iterator[Floats]:
        """In the model's order, and with neighbours swapped. With no order, any component may be any."""
        count, point = len(sharing), self._point(sharing)
        entries = self.family.order.entries(self.model.layout, self.family.namespace)
        if not entries and count <= _MOST_PERMUTED:
            yield from (sharing[list(order)] for order in permutations(range(count)))
            return
        if entries:
            sharing = sharing[np.argsort([point[key][n, 0] for key, n in entries])]
        yield sharing
        for first, second in combinations(range(count), 2):
            if second == first + 1 or not entries:
                swapped = sharing.copy()
                swapped[[first, second]] = sharing[[second, first]]
                yield swapped

    def _point(self, sharing: Floats) -> Blocks:
        model, key = self.model, self.model.outcome.key
        point = {name: np.array(value) for name, value in self.mode.items()}
        point |= {
            name: model.start[name].copy() for name in model.family_layout if self.family.namespace.owns(name)
        }
        counted = sharing * self._weights
        for n, (family, (columns, y, places)) in enumerate(
            zip(self.family.components, self._problems, strict=True)
        ):
            point["b"][places, 0] = _least_squares(columns, y, counted[n] + 1e-6 * self._weights)
            misses = y - columns @ point["b"][places, 0]
            if family.noise:
                sd = float(self._sds(misses, counted[n], y - np.average(y, weights=self._weights)))
                self._set(point, key(f"{family.noise}{n + 1}"), sd)
        sizes = dict(zip(self.family.shares.names, counted.sum(axis=1) + 0.5, strict=True))
        if not (predicted := self.family.shares.predicted):
            point[key(THETA)] = np.c_[list(sizes.values())] / sum(sizes.values())
        reference = next(size for name, size in sizes.items() if name not in predicted)
        for name in predicted:
            self._set(point, key(name), np.log(sizes[name] / reference))
        return point

    def _set(self, point: dict[str, Floats], key: str, value: float) -> None:
        """Gives a parameter this value in every row, as nearly as its priors and formula allow."""
        if key in self.model.layout:
            point[key] = np.full((1, 1), self.model.layout[key].priors[0].start(value))
        else:
            places = self._columns(key)[1]
            point["b"][places, 0] = self.model.b.constant[places] * self.model.links[key].forward(
                np.array(value)
            )


def _least_squares(columns: Floats, y: Floats, weights: Floats) -> Floats:
    """For each set of weights along the leading axes. A slight ridge holds what no row speaks of."""
    width = columns.shape[1]
    pairs = (columns[:, :, None] * columns[:, None, :]).reshape(len(y), -1)
    products = (weights @ pairs).reshape(*weights.shape[:-1], width, width)
    ridge = 1e-8 * np.diag((columns**2).mean(axis=0) + 1e-300)
    return np.linalg.solve(products + ridge, ((weights * y) @ columns)[..., None])[..., 0]
