"""A family's Stan density, taken row by row where it is usually summed."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import reduce
from operator import add

import numpy as np

from bayescli.families.base import Family
from bayescli.families.stan_rows import StanRows
from bayescli.immutable import immutable
from bayescli.language.stan import Code, code
from bayescli.language.values import Floats, Indices


def stan_row_density(family: Family, rows: StanRows) -> tuple[Code, Floats]:
    """Each row's log density, unweighted: what depends on parameters, and the numbers that do not."""
    state = vars(replace(rows, weights=None))
    gathered = _RowTerms(**state, whole=rows, sources=np.arange(len(rows.y)), constants=np.zeros(len(rows.y)))
    family.stan_density(gathered)
    # Single numbers are added up first, so that they cost one pass over the rows.
    return reduce(add, sorted(gathered.terms, key=lambda term: term.per_row) or [code(0)]), gathered.constants


@immutable(eq=False, kw_only=True)
class _RowTerms(StanRows):
    """Keeps what is added. `sources` has, for each row of the `whole`, its place here, or -1 for none."""

    sums = False

    whole: StanRows
    sources: Indices
    constants: Floats
    terms: list[Code] = field(default_factory=list)

    def where(self, chosen: np.ndarray, label: str) -> StanRows:
        places = np.full(len(self.y), -1)
        places[chosen] = np.arange(len(places[chosen]))
        return self._moved(super().where(chosen, label), places)

    def distinct(self, array: Floats) -> tuple[StanRows, Floats]:
        rows, _ = super().distinct(array)
        return self._moved(rows, np.searchsorted(rows.y, array)), np.ones(len(rows.y))

    def add(self, term: Code, factor: Code | None = None, /, **times: Floats) -> None:
        for name, array in times.items():
            if not array.any():
                return
            term = term if (array == 1).all() else self.data(name, array) * term
        term = term if factor is None else factor * term
        if not np.array_equal(self.sources, np.arange(len(self.sources))):
            padded = f"append_row(0, {term if term.per_row else f'rep_vector({term}, {self.size})'})"
            term = Code(f"{padded}[{self.whole.integers('source', self.sources + 2)}]", per_row=True)
        self.terms.append(term)

    def leave_out(self, constant: Callable[[], Floats | float]) -> None:
        self.constants[:] += np.append(np.broadcast_to(constant(), len(self.y)), 0)[self.sources]

    def _moved(self, rows: StanRows, places: Indices) -> StanRows:
        assert isinstance(rows, _RowTerms)
        return replace(rows, sources=np.append(places, -1)[self.sources])
