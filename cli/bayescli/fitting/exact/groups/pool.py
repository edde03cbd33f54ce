"""All the chains, in batches that may run on threads."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bayescli.fitting.exact.groups.kernel import Batch, Kernel, Tally
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.language.values import Floats
from bayescli.slicing import on_threads

# With more rows than this, chains step in pairs. With fewer, NumPy's calls are the cost, so four share them.
_MANY_ROWS = 15_000

Keeper = Callable[[Batch, slice, int], None]


class Pool:
    """The batches depend on the job alone, and each has its own stream, so threads change nothing."""

    def __init__(
        self,
        rows: GroupedRows,
        mains: Mains,
        effects: list[Floats],
        chains: int,
        rng: np.random.Generator,
        threads: int | None,
    ) -> None:
        """The chains take the states that are given in turn."""
        is_large = rows.count > _MANY_ROWS
        parts = np.array_split(np.arange(chains), math.ceil(chains / (2 if is_large else 4)))
        self._chains, self._threads = (
            [slice(part[0], part[-1] + 1) for part in parts],
            threads if is_large else 1,
        )
        self.batches = [
            Batch(rows, mains.take(part % len(mains)), [each[part % len(mains)] for each in effects], own)
            for part, own in zip(parts, rng.spawn(len(parts)), strict=True)
        ]

    @property
    def state(self) -> tuple[Mains, list[Floats]]:
        table = np.vstack([batch.mains.table for batch in self.batches])
        by_term = zip(*(batch.effects for batch in self.batches), strict=True)
        return Mains(table, self.batches[0].mains.places), [np.concatenate(each) for each in by_term]

    @property
    def acceptance(self) -> float:
        """Of the main parameters."""
        return float(_rates([batch.tallies[-1] for batch in self.batches]))

    @property
    def group_acceptances(self) -> list[Floats]:
        """For each term."""
        return [_rates(each) for each in zip(*(batch.tallies[:-1] for batch in self.batches), strict=True)]

    def run(self, kernel: Kernel, count: int, keep: Keeper | None = None) -> Floats:
        """Gives the main parameters' positions, shaped (draws, chains, size).

        After each draw, `keep` is given a batch, the places of its chains, and the number of the draw.
        """

        @np.errstate(all="ignore")
        def run(n: int) -> None:
            batch, chains = self.batches[n], self._chains[n]
            for number, _ in enumerate(draws[n]):
                positions[number, chains] = batch.mains["position"]
                if keep:
                    keep(batch, chains, number)

        positions = np.empty((count, self._chains[-1].stop, len(kernel.proposal.order)))
        draws = [batch.draws(kernel, count) for batch in self.batches]
        list(on_threads(run, range(len(draws)), self._threads))
        return positions


def _rates(tallies: Sequence[Tally]) -> Floats:
    return np.concatenate([each.moves / each.steps for each in tallies]).mean(axis=0)
