"""Points from which a climb may reach another mode. One start is enough only for a log-concave posterior."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain, zip_longest

import numpy as np

from bayescli.component import Move
from bayescli.families.links import SQRT
from bayescli.families.mixture.family import Mixture
from bayescli.fitting.modes.component_starts import ComponentStarts
from bayescli.fitting.modes.conflicts import by_the_data_alone, contestable
from bayescli.fitting.tuning.approximation import inverse_root
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.parameters.prior import WIDTH

_MOST_ROWS = 2000
_RANDOM_STARTS = 6
_SUBSETS, _WIDEST_SUBSET, _SUBSET_RANKS = 500, 100, (0, 1, 4, 15, 60)
_MOST_OUTLIERS, _FAR = 4, 6.0  # in median residuals
_WORTH_A_CLIMB = 100.0  # so far below the mode, in log-likelihood
_LINK_OFFSETS = np.arange(-8, 8.1, 0.5)


@immutable(eq=False)
class Starts:
    model: Model
    rng: np.random.Generator

    def moves(self, mode: Blocks) -> Iterator[Move]:
        offered = [moves for each in self.model.components if (moves := each.other_starts(self.model.layout))]
        if len(offered) > 1:  # Terms that share the noise may each be held down by the others.
            yield from (partial(_all_of, together) for together in zip_longest(*offered))
        yield from chain.from_iterable(offered)
        yield from self._either_side_of_a_conflict()
        for number, outcome in enumerate(self.model.outcomes):
            if isinstance(family := outcome.family, Mixture):
                points = ComponentStarts(self.thinned.by_outcome[number], family, mode, self.rng).points()
                yield from (partial(self._sharing_rows, family, point) for point in points)
            elif outcome.family.tails == "power" and not outcome.nonlinear:
                yield from self._subset_fits(self.thinned.by_outcome[number], mode)
        yield from map(self.to_coefficients, self.through_outliers(mode))
        # The square hides a predictor's sign, so its mirror images are no other answer.
        if all(outcome.family.link is not SQRT for outcome in self.model.outcomes):
            yield from [self._at_random] * _RANDOM_STARTS

    def through_outliers(self, mode: Blocks) -> Iterator[Floats]:
        """Coefficients that fit a far row, and that the other rows hardly mind."""

        def height(b: Floats) -> float:
            with np.errstate(all="ignore"):
                return float(self.model.log_likelihood(self.model.centred, {**mode, "b": b[:, None]}).sum())

        for own in self.model.by_outcome:
            family = own.outcome.family
            if family.tails == "power" and not (own.outcome.nonlinear or isinstance(family, Mixture)):
                least = height(mode["b"][:, 0]) - _WORTH_A_CLIMB
                yield from (b for b in self._outlier_fits(own, mode) if height(b) > least)

    @cached_property
    def thinned(self) -> Model:
        """On few enough rows to try many points."""
        if (count := len(self.model.rows)) <= _MOST_ROWS or not self.model.rows.mergeable:
            return self.model
        chosen = np.sort(self.rng.choice(count, _MOST_ROWS, replace=False))
        return replace(self.model, rows=self.model.rows.take(chosen))

    def to_coefficients(self, b: Floats) -> Move:
        return partial(self.with_coefficients, b)

    def with_coefficients(self, b: Floats, point: Blocks) -> Blocks:
        """With the family's parameters refitted, or else the climb would undo the move to suit them."""
        return with_fitted_family(self.thinned, {**point, "b": b[:, None]})

    def _sharing_rows(self, family: Mixture, start: Blocks, _: Blocks) -> Blocks:
        """EM gives each component's sigma, but no other kind of spread."""
        return (
            start
            if all(each.noise for each in family.components)
            else with_fitted_family(self.thinned, start)
        )

    def _either_side_of_a_conflict(self) -> Iterator[Move]:
        """Where a stated prior is at odds with the data, one mode follows each."""
        priors = self.model.b.priors
        stated = np.isin(range(len(priors)), contestable(self.model))
        if stated.any():
            centres = np.array([prior.start() for prior in priors])
            yield lambda point: self.with_coefficients(np.where(stated, centres, point["b"][:, 0]), point)
            yield self._by_the_data_alone

    def _by_the_data_alone(self, point: Blocks) -> Blocks:
        point = by_the_data_alone(self.thinned, point).point
        return self.with_coefficients(point["b"][:, 0], point)

    def _at_random(self, point: Blocks) -> Blocks:
        own, links = self.model.b, self.model.links
        spreads = np.nan_to_num([prior.spread for prior in own.priors], posinf=1) * (own.constant == 0)
        b = own.start + spreads / WIDTH * self.rng.standard_normal(len(spreads))
        moved = {"b": np.reshape([p.start(value) for p, value in zip(own.priors, b, strict=True)], (-1, 1))}
        for name, block in self.model.family_layout.items():
            [prior], [start] = block.priors, block.start
            with np.errstate(all="ignore"):
                value = links[name].inverse(links[name].forward(np.array(start)) + self.rng.normal(0, 1.5))
            moved[name] = np.full((1, 1), prior.start(float(value)))
        return {**point, **moved}

    @np.errstate(all="ignore")
    def _subset_fits(self, model: Model, mode: Blocks) -> Iterator[Move]:
        """Lines through a few rows each, ranked by their median residual, as in Rousseeuw's LMS."""
        if not (fit := _Residuals.of(model, mode)):
            return
        free, columns, residuals = fit.free, fit.columns, fit.values
        weights = fit.weights + 1e-12
        subsets = self.rng.choice(len(residuals), (_SUBSETS, len(free)), p=weights / weights.sum())
        # The ridge holds still whatever a subset says nothing about, such as a label that it lacks.
        products = columns[subsets].mT @ columns[subsets] + 1e-8 * np.diag((columns**2).mean(axis=0) + 1e-300)
        changes = np.linalg.solve(products, columns[subsets].mT @ residuals[subsets, None])[..., 0]
        ranked = np.median(np.abs(residuals - changes @ columns.T), axis=1).argsort()
        for change in changes[ranked[list(_SUBSET_RANKS)]]:
            yield self.to_coefficients(fit.moved(mode, change))

    def _outlier_fits(self, model: Model, mode: Blocks) -> Iterator[Floats]:
        """The least change that fits one far row exactly. A rare label's rows may pull two ways.

        Few subsets hold those rows, and they move no median. The rows with most leverage and pull go first.
        """
        if not (fit := _Residuals.of(model, mode)):
            return
        directions = fit.columns @ (root := inverse_root(fit.columns.T * fit.weights @ fit.columns))
        leverages, sizes = np.vecdot(directions, directions), np.abs(fit.values)
        pulls = (sizes > _FAR * np.median(sizes)) * fit.weights * leverages * sizes
        for _ in range(_MOST_OUTLIERS):
            if not pulls[row := pulls.argmax()] > 0:
                return
            change = directions[row] * fit.values[row] / leverages[row]
            yield fit.moved(mode, root @ change)
            pulls[np.abs(fit.values - directions @ change) < sizes / 2] = 0  # rows that it fits as well


@immutable(eq=False)
class _Residuals:
    """Of the uncensored rows, on the link's scale. `columns` are those of the `free` coefficients."""

    free: list[int]
    columns: Floats
    values: Floats
    weights: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: Model, mode: Blocks) -> "_Residuals | None":
        mean, observed = model.outcome.key("mu"), model.rows.observed
        own = model.coefficients.places[mean][: model.coefficients.steady[mean]]
        free = [place for place in own if model.b.priors[place].free]
        values = model.outcome.family.link.forward(observed.modelled)
        values = values - model.values_on(model.centred, mode).predictor()[0]
        usable = np.isfinite(values) & ~observed.censored
        if not 0 < len(free) <= min(_WIDEST_SUBSET, usable.sum()):
            return None
        columns = model.centred.designs[mean][model.coefficients].values[usable][
            :, [n - own.start for n in free]
        ]
        return cls(free, np.asarray(columns), values[usable], observed.row_weights[usable])

    def moved(self, mode: Blocks, change: Floats) -> Floats:
        b = mode["b"][:, 0].copy()
        b[self.free] += change
        return b


@np.errstate(all="ignore")
def with_fitted_family(model: Model, point: Blocks) -> Blocks:
    """Each of the family's parameters in turn takes the likeliest of a range of values."""
    point = dict(point)
    for name, block in model.family_layout.items():
        [prior], link = block.priors, model.links[name]
        tried = link.inverse(link.forward(point[name]) + _LINK_OFFSETS)
        tried = tried[:, (prior.lower < tried[0]) & (tried[0] < prior.upper)]
        if prior.name != "constant" and tried.size:
            blocks = {key: np.repeat(point[key], tried.size, axis=1) for key in model.layout}
            heights = model.log_likelihood(model.centred, blocks | {name: tried}).sum(axis=1)
            point[name] = tried[:, [np.nan_to_num(heights, nan=-np.inf).argmax()]]
    return point


def _all_of(moves: Iterable[Move | None], point: Blocks) -> Blocks:
    return reduce(lambda moved, move: move(moved), filter(None, moves), point)
