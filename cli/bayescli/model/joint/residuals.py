"""One of a row's standardised residuals given some of its others, which may differ from row to row."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayescli.families.base import Shape
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.likelihoods.conditional import Conditional
from bayescli.model.outcome import Observed


@immutable(eq=False)
class RowResiduals:
    """They are normal, or with `nu` multivariate t. `correlations` has a matrix for each draw.

    Those that are `given` are by the outcome's number, shaped (draws, rows), and NaN in rows that lack them.
    """

    correlations: Floats
    nu: Floats | None

    def conditional(self, number: int, given: Mapping[int, Floats]) -> Conditional:
        stacked = np.stack(np.broadcast_arrays(*given.values()), axis=1)
        shift, scale, squares, counts = np.zeros((4, len(stacked), stacked.shape[2]))
        for rows, known in _patterns(given):
            root, places = self._root([*known, number]), [list(given).index(n) for n in known]
            whitened = np.linalg.inv(root[:, :-1, :-1]) @ stacked[:, places][..., rows]
            shift[:, rows], scale[:, rows] = (root[:, -1:, :-1] @ whitened)[:, 0], root[:, -1, -1:]
            squares[:, rows], counts[:, rows] = (whitened**2).sum(axis=1), len(known)
        if self.nu is None:
            return Conditional(shift, scale)
        return Conditional(shift, scale * np.sqrt((self.nu + squares) / (self.nu + counts)), counts)

    def noise(
        self, number: int, given: Mapping[int, Floats], rng: np.random.Generator, shape: Shape
    ) -> Floats:
        """In units of its `conditional` scale. Generators in one state give one draw of all the outcomes."""
        *streams, of_scale = rng.spawn(self.correlations.shape[1] + 1)
        normals = {n: streams[n].standard_normal(shape) for n in {*range(number + 1), *given}}
        found, squares, counts = np.zeros(shape), np.zeros(shape), np.zeros(shape[1])
        for rows, known in _patterns(given):
            free = [n for n in range(number + 1) if n not in known]
            loadings = self._root([*known, *free])[:, -1, len(known) :, None]
            loadings = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
            found[:, rows] = sum(loadings[:, place] * normals[n][:, rows] for place, n in enumerate(free))
            # Each given outcome adds a degree of freedom, from the normal number that it has no use for.
            squares[:, rows], counts[rows] = sum(normals[n][:, rows] ** 2 for n in known), len(known)
        if self.nu is None:
            return found
        return found * np.sqrt((self.nu + counts) / (of_scale.chisquare(self.nu, shape) + squares))

    def _root(self, order: list[int]) -> Floats:
        return np.linalg.cholesky(self.correlations[:, order][..., order])


def _patterns(given: Mapping[int, Floats]) -> Iterator[tuple[Mask | slice, list[int]]]:
    """The rows that are given the same outcomes, and which those are."""
    if not given:
        yield slice(None), []
        return
    has = np.column_stack([~np.isnan(own).all(axis=0) for own in given.values()])
    for pattern in np.unique(has, axis=0):
        yield (has == pattern).all(axis=1), [n for n, is_in in zip(given, pattern, strict=True) if is_in]


def outcome_patterns(observed: Sequence[Observed]) -> Iterator[tuple[Mask, Indices]]:
    """The rows that have the same outcomes, and which those are. A row with none is left out."""
    kinds = (1 << np.arange(len(observed))) @ ~np.array([seen.gaps for seen in observed])
    for kind in np.unique(kinds[kinds > 0]):
        yield kinds == kind, np.flatnonzero((kind >> np.arange(len(observed))) & 1)
