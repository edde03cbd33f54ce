"""One joint draw of correlated normal values at many keys, of which any few can be had alone.

An autoregression is drawn from coarse to fine: every 256th value, say, then every 16th between those, and
then the rest. A value so depends on few random numbers, however long the path is.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.terms.random_parts import standard_normals
from bayescli.terms.series.normal import Correlated, regression
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import by_pattern, reach, series_of

_BRANCHING = 16
_SCATTER = np.uint64(0xD1342543DE82EF95)  # sets neighbouring keys' streams far apart


@immutable(eq=False)
class Path:
    """`targets` are sorted and distinct, and none is among the keys that it will be given."""

    structure: Structure
    targets: Indices

    def around(self, wanted: Indices) -> Indices:
        """The targets that are drawn on the way to these."""
        return np.concatenate([level for level, _ in self._levels(wanted)])

    def draw(self, wanted: Indices, known: Correlated, noise: Callable[[Indices], Floats]) -> Floats:
        """Shaped (wanted, draws). `noise` gives a standard normal number for each of some keys in each draw.

        `known` must hold all the rows that bear on those `around` the wanted ones.
        """
        memory, levels = self.structure.memory, list(self._levels(wanted))
        keys = np.union1d(known.keys, self._with_runs(np.concatenate([level for level, _ in levels])))
        values, done = np.empty((len(keys), known.values.shape[1])), np.searchsorted(keys, known.keys)
        values[done] = known.values
        for level, stretches in levels:
            new = np.setdiff1d(np.searchsorted(keys, self._with_runs(level)), done)
            both, own, values[new] = np.union1d(done, new), np.arange(len(new)), noise(keys[new])
            spans = [
                (both, reach(keys[both], keys[new], memory)[0], np.searchsorted(both, new)),
                (done, np.searchsorted(done, new), reach(keys[done], keys[new], memory)[1]),
                (new, own, own + 1),
            ]
            # Stretches do not bear on each other, so the first values of all are drawn together, and so on.
            stretch, turns, steps = stretches[np.searchsorted(level, keys[new])], np.zeros_like(keys), []
            turns[new] = own - np.searchsorted(stretch, stretch)
            for windows in by_pattern(keys, spans, memory):
                weights, turn = (
                    regression(self.structure, known.parameters, windows),
                    turns[windows.targets[:, 0]],
                )
                steps += [(each, windows.members[turn == each], *weights) for each in np.unique(turn)]
            for _, members, slopes, sd in sorted(steps, key=lambda step: step[0]):
                means = np.einsum("ld,cld->cd", slopes, values[members[:, :-1]])
                values[members[:, -1]] = means + sd * values[members[:, -1]]
            done = both
        return values[np.searchsorted(keys, wanted)]

    def _with_runs(self, targets: Indices) -> Indices:
        """Each comes with the steps just before it, so that it screens off the past."""
        return np.unique(targets[:, None] - np.arange(self.structure.memory or 1))

    @cached_property
    def _series(self) -> Indices:
        return series_of(self.targets)

    def _levels(self, wanted: Indices) -> Iterator[tuple[Indices, Indices]]:
        """From the coarsest: the targets to draw, and a rising number for the stretch that each lies in."""
        if self.structure.memory is None:
            own = np.isin(self._series, series_of(wanted))
            yield self.targets[own], self._series[own]
            return
        count, numbers, stride = len(self.targets), np.unique(np.searchsorted(self.targets, wanted)) + 1, 1
        while stride * _BRANCHING <= count:
            stride *= _BRANCHING
        while stride:
            width = stride * _BRANCHING
            level = (np.unique(numbers // width)[:, None] * width + np.arange(stride, width, stride)).ravel()
            yield self.targets[level[level <= count] - 1], level[level <= count] // width
            stride //= _BRANCHING


def keyed_normals(keys: Indices, salt: int, draws: Indices) -> Floats:
    """Shaped (keys, draws). Each follows from its key, its draw and the salt alone."""
    return standard_normals(keys.astype(np.uint64) * _SCATTER + np.uint64(salt), draws, 1)[:, 0].T
