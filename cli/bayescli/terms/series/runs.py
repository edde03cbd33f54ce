"""Several independent continuations of the same series, as one path through series of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.slicing import line_blocks
from bayescli.terms.series.normal import Correlated
from bayescli.terms.series.paths import Path
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import keys_of, places_of, reach, series_of, within_reach

_KNOWN_VALUES = 2**21


@immutable(eq=False)
class Runs:
    """In the cases' `keys` and in `path`, a run takes the place of its series. `series` has each run's."""

    keys: Indices
    series: Indices
    path: Path

    @classmethod
    def of(cls, structure: Structure, keys: Indices, copies: Indices | Floats) -> Self:
        """Cases are in one run if they have the same series and copy."""
        pairs, run = np.unique(keys_of(series_of(keys), copies), return_inverse=True)
        own = keys_of(run, places_of(keys))
        return cls(own, series_of(pairs), Path(structure, np.unique(own)))

    def in_series(self, keys: Indices) -> Indices:
        return keys_of(self.series[series_of(keys)], places_of(keys))

    def around(self, wanted: Indices) -> Indices:
        """As `Path.around`, but with the keys of the series themselves."""
        return np.unique(self.in_series(self.path.around(wanted)))

    def draw(self, wanted: Indices, known: Correlated, noise: Callable[[Indices], Floats]) -> Floats:
        """As `Path.draw`. Each run gets a copy of the rows that are known of its series."""
        near = within_reach(known.keys, self.around(wanted), known.structure.memory)
        known, draws = replace(known, keys=known.keys[near], values=known.values[near]), known.values.shape[1]
        longest = np.unique(series_of(known.keys), return_counts=True)[1].max(initial=1)
        runs, place = np.unique(series_of(wanted), return_inverse=True)
        found = np.empty((len(wanted), draws))
        for some in line_blocks(len(runs), int(longest) * draws, _KNOWN_VALUES):
            own = (some.start <= place) & (place < some.stop)
            found[own] = self.path.draw(wanted[own], self._copies(wanted[own], known), noise)
        return found

    def _copies(self, wanted: Indices, known: Correlated) -> Correlated:
        runs = np.unique(series_of(self.path.around(wanted)))
        first, stop = reach(known.keys, keys_of(self.series[runs], 0 * runs), None)
        counts = stop - first
        rows = np.arange(counts.sum()) + np.repeat(stop - counts.cumsum(), counts)
        keys = keys_of(np.repeat(runs, counts), places_of(known.keys[rows]))
        return replace(known, keys=keys, values=known.values[rows])
