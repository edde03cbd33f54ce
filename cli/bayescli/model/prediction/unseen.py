"""Groups that the fit has no effects for, and what they add to a predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Part, PartDesign
from bayescli.model.prediction.fresh_groups import Words, standard_normals
from bayescli.model.prediction.normal import cholesky
from bayescli.model.predictor import Blocks


@dataclass(frozen=True, eq=False)
class Unseen:
    """One group term on the rows of unseen groups: `values` is zero in the other rows.

    New groups have `seeds`, one for each row; groups to be averaged over have none.
    """

    part: Part
    values: Floats
    seeds: Words | None = None

    def take(self, rows: Indices) -> "Unseen":
        return Unseen(self.part, self.values[rows], None if self.seeds is None else self.seeds[rows])

    def arrays(self) -> list[np.ndarray]:
        return [*self.values.T, *([] if self.seeds is None else [self.seeds.view(np.float64)])]

    def fresh_effects(self, blocks: Blocks, draws: Indices) -> Floats:
        """Shaped (draws, rows)."""
        assert self.seeds is not None
        effects, (seeds, group) = self.part.effects, np.unique(self.seeds, return_inverse=True)
        root = cholesky(effects.covariance(blocks).T).transpose(2, 0, 1)
        drawn = root[:, self.part.columns] @ standard_normals(seeds, draws, effects.width)
        terms = (drawn[:, column, group] * values for column, values in enumerate(self.values.T))
        return sum(terms, np.zeros(()))


def split(part: Part, design: PartDesign) -> tuple[PartDesign, Unseen, Indices]:
    """The design with unseen groups' effects at zero, the rest, and each row's place among the unseen."""
    assert design.index is not None
    place = design.index - part.effects.levels
    is_known = place < 0
    known = replace(design, index=design.index * is_known, values=design.values * is_known[:, None])
    return known, Unseen(part, design.values * ~is_known[:, None]), np.maximum(place, 0)


def spread(averaged: Sequence[Sequence[Unseen]], blocks: Blocks, shape: tuple[int, int]) -> Floats:
    """A root of some predictors' covariance over groups, shaped (predictors, predictors, draws, rows)."""
    total = np.zeros((len(averaged), len(averaged), *shape))
    members = [(place, unseen) for place, terms in enumerate(averaged) for unseen in terms]
    for one, first in members:
        covariance = first.part.effects.covariance(blocks)[:, first.part.columns]
        for other, second in members:
            if second.part.effects is first.part.effects:
                between = covariance[:, :, second.part.columns]
                total[one, other] += np.einsum(
                    "dij,ri,rj->dr", between, first.values, second.values, optimize=True
                )
    return cholesky(total)
