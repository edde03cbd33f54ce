"""Roughly where each group's effects lie, given the rest. It shapes proposals, and never the posterior."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.tuning.effect_equations import EffectEquations, as_array, group_blocks
from bayescli.immutable import immutable
from bayescli.language.values import Floats

_DENSE_ABOVE = 0.15  # the share of a link's entries that are not 0


def times(matrices: Floats, effects: Floats) -> Floats:
    """Each chain's matrix times each of its groups' effects."""
    return matrices * effects if matrices.shape[-1] == 1 else matrices @ effects


class LevelNormals:
    """A normal distribution for each group in each chain: the prior's, times one that stands for its rows.

    It is of the effects in units of the prior's `root`, which stays well conditioned as a scale nears 0.
    """

    def __init__(self, info: Floats, score: Floats, root: Floats, weight: Floats | None) -> None:
        chains, width, _ = root.shape
        pairs = (root.mT[:, :, None, :, None] * root.mT[:, None, :, None, :]).reshape(chains, width**2, -1)
        precision, pull = (
            times(pairs if weight is None else pairs * weight[..., None], info),
            times(root.mT, score),
        )
        # The Cholesky factor of each precision, entry by entry, and the mean in the units that it whitens.
        self._factor: dict[tuple[int, int], Floats] = {}
        factor = self._factor
        for i in range(width):
            for k in range(i + 1):
                entry = precision[:, i * width + k]
                for m in range(k):
                    entry -= factor[i, m] * factor[k, m]
                factor[i, k] = np.sqrt(entry + 1) if i == k else entry / factor[k, k]
                pull[:, i] = pull[:, i] / factor[i, i] if i == k else pull[:, i] - factor[i, k] * pull[:, k]
        self._mean, self._width = pull, width

    def placed(self, deviates: Floats) -> Floats:
        found = self._mean + deviates
        for i in reversed(range(self._width)):
            for m in range(i + 1, self._width):
                found[:, i] -= self._factor[m, i] * found[:, m]
            found[:, i] /= self._factor[i, i]
        return found

    def deviates(self, scaled: Floats) -> Floats:
        found = -self._mean
        for (m, i), entry in self._factor.items():
            found[:, i] += entry * scaled[:, m]
        return found

    def log_density(self, scaled: Floats) -> Floats:
        """The prior's, of the deviates that these effects have: one for each chain."""
        total = np.square(scaled).sum(axis=(1, 2)) / -2
        for i in range(self._width):
            total -= np.log(self._factor[i, i]).sum(axis=1)
        return total


@immutable(eq=False)
class Conditional:
    """What the rows say of one term's effects: the precision `info`, shaped (columns², levels), and a score.

    That is `shifts @ score`, less each of `links` times the effects of the term that it is numbered for.
    Both grow by `exp(shifts @ growth)`, but for the part of the score that is `steady`.
    """

    info: Floats
    score: Floats
    links: Mapping[int, Any]
    growth: Floats | None
    steady: Floats

    def normals(self, shifts: Floats, effects: Any, root: Floats) -> LevelNormals:
        score, weight = shifts @ self.score, None
        for other, link in self.links.items():
            score -= (link @ effects[other].reshape(len(shifts), -1).T).T
        if self.growth is not None:
            weight = np.exp(shifts @ self.growth)[:, None]
            score = weight * score + (shifts * (1 - weight)) @ self.steady
        return LevelNormals(self.info, score.reshape(len(root), root.shape[1], -1), root, weight)


@immutable(eq=False)
class Guide:
    """`given_all` is for each term given all the others.

    `in_turn` has the coarsest term first, and each given only those that it is nested in.
    The effects follow each main parameter no further than its `reach` from the `centre`.
    """

    centre: Floats
    reach: Floats
    given_all: list[Conditional]
    in_turn: dict[int, Conditional]

    def shifts(self, mains: Mains) -> Floats:
        found = np.ones((len(mains), 1 + len(self.centre)))
        found[:, 1:] = self.reach * np.tanh((mains["position"] - self.centre) / self.reach)
        return found

    def standardised(self, mains: Mains, effects: list[Floats]) -> tuple[dict[int, Floats], Floats]:
        """Deviates that are nearly independent of the main parameters; and their log prior density."""
        shifts, deviates, total = self.shifts(mains), {}, mains["log density"]
        for n, conditional in self.in_turn.items():
            normals = conditional.normals(shifts, effects, mains["root", n])
            scaled = times(mains["inverse", n], effects[n])
            deviates[n], total = normals.deviates(scaled), total + normals.log_density(scaled)
        return deviates, total

    def placed(self, mains: Mains, deviates: Mapping[int, Floats]) -> tuple[list[Floats], Floats]:
        """The inverse."""
        shifts, effects, total = self.shifts(mains), dict[int, Floats](), mains["log density"]
        for n, conditional in self.in_turn.items():
            normals = conditional.normals(shifts, effects, root := mains["root", n])
            scaled = normals.placed(deviates[n])
            effects[n], total = times(root, scaled), total + normals.log_density(scaled)
        return [effects[n] for n in range(len(effects))], total


def guide_for(
    equations: EffectEquations,
    paths: Floats,
    growths: Floats,
    nested: set[tuple[int, int]],
    centre: Floats,
    reach: Floats,
) -> Guide:
    """The effects' means are `paths @ shifts`. `nested` has the numbers of a finer and of a coarser term."""
    terms, slices = list(equations.slices), list(equations.slices.values())
    pulled = equations.by_group(equations.prior_precision, paths)

    def conditional(curvature: Any, n: int, given: list[int]) -> Conditional:
        rows, info = curvature[slices[n]], group_blocks(curvature, terms[n], slices[n])
        links = {other: rows[:, slices[other]] for other in given}
        score = pulled[slices[n]] + equations.block_diagonal(info, terms[n]) @ paths[slices[n]]
        score += sum(link @ paths[slices[other]] for other, link in links.items())
        quick = {
            k: as_array(x) if (x != 0).sum() > _DENSE_ABOVE * np.prod(x.shape) else x
            for k, x in links.items()
        }
        return Conditional(
            info.reshape(len(info), -1).T.copy(),
            score.T.copy(),
            quick,
            growths[n] if growths.any() else None,
            pulled[slices[n]].T.copy(),
        )

    def finest_first() -> Iterator[tuple[int, Conditional]]:
        curvature, waiting = equations.curvature, sorted(numbers, key=lambda n: terms[n].levels)
        while waiting:
            n = waiting.pop()
            yield n, conditional(curvature, n, around := [k for k in waiting if (n, k) in nested])
            if around:  # What the rows say of those terms, once this one is integrated out.
                within = np.concatenate([np.full(terms[k].size, float(k in around)) for k in numbers])
                links = curvature[slices[n]] * within
                precision = group_blocks(curvature, terms[n], slices[n]) + equations.prior_precision[terms[n]]
                curvature = (
                    curvature - links.T @ equations.block_diagonal(np.linalg.inv(precision), terms[n]) @ links
                )

    numbers = range(len(terms))
    given_all = [conditional(equations.curvature, n, [k for k in numbers if k != n]) for n in numbers]
    return Guide(centre, reach, given_all, dict(reversed(list(finest_first()))))
