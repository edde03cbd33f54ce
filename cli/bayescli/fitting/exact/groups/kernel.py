"""The steps of a few chains at once. Each leaves the posterior exactly as it is."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.fitting.exact.groups.guide import Guide, times
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.proposal import Proposal
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.fitting.exact.groups.translations import Translation
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.immutable import immutable
from bayescli.language.values import Floats

# Effects are proposed from a logistic distribution, whose tails outlast their normal prior's.
# Now and then it is a wider one, for a posterior that is steep on one side and long on the other.
_USUAL, _WIDE = np.float32(0.58), np.float32(1.75)
SELDOM_WIDE = 1 / 16


@immutable(eq=False)
class Kernel:
    """A draw is `thin` sweeps. A sweep steps each term's effects, and then the main parameters `tries` times.

    `wide` has, for each term, the chance that a group's proposal is the wider one.
    """

    parameters: MainParameters
    translations: Sequence[Translation]
    guide: Guide
    proposal: Proposal
    wide: Sequence[Floats] = ()
    tries: int = 1
    thin: int = 1


class Tally:
    """How often each of some Metropolis steps moved, and the longest that it stood still."""

    def __init__(self) -> None:
        self.steps = 0
        self.moves = self.longest = self._still = np.zeros((), np.int32)

    def add(self, moved: np.ndarray) -> None:
        self.steps += 1
        self.moves, self._still = self.moves + moved, (self._still + 1) * ~moved
        self.longest = np.maximum(self.longest, self._still)


class Batch:
    """Chains that step together. `tallies` has one for each term, and last the main parameters'."""

    def __init__(
        self, rows: GroupedRows, mains: Mains, effects: list[Floats], rng: np.random.Generator
    ) -> None:
        self.mains, self.effects, self.rng, self._rows = mains, effects, rng, rows
        self._given = rows.given(mains)
        self.cells = rows.cells(self._given, effects)
        self.tallies = [Tally() for _ in range(len(effects) + 1)]

    def draws(self, kernel: Kernel, count: int) -> Iterator[None]:
        """Yields after each. Stan keeps to one thread, so it is called now; any thread may then iterate."""
        chains, proposal = len(self.mains), kernel.proposal
        positions = proposal.draw(chains * count * kernel.thin * kernel.tries, self.rng)
        mains, densities = Mains.at(kernel.parameters, positions), proposal.log_density(positions)
        parts = (slice(first, first + chains) for first in range(0, len(positions), chains))
        offers = ((mains.take(some), densities[some]) for some in parts)
        self._proposed = proposal.log_density(self.mains["position"])
        return self._sweeps(kernel, offers, count * kernel.thin)

    def _sweeps(self, kernel: Kernel, offers: Iterator[tuple[Mains, Floats]], count: int) -> Iterator[None]:
        for sweep in range(1, count + 1):
            self.step_effects(kernel.guide, kernel.translations, kernel.wide)
            deviates, height = kernel.guide.standardised(self.mains, self.effects)
            height += self.cells.sum(axis=1, dtype=float)
            for _ in range(kernel.tries):
                self._step_mains(kernel.guide, deviates, height, *next(offers))
            if sweep % kernel.thin == 0:
                yield

    def step_effects(
        self, guide: Guide, translations: Sequence[Translation], wide: Sequence[Floats] = ()
    ) -> None:
        shifts = guide.shifts(self.mains)
        for n in guide.in_turn:
            self._step_term(guide, shifts, n, wide[n] if wide else SELDOM_WIDE)
        for translation in translations:
            translation.draw(self.mains, self.effects, self.rng)

    def log_posterior(self) -> Floats:
        """Of the main parameters and the effects in units of their prior."""
        scaled = (times(self.mains["inverse", n], each) for n, each in enumerate(self.effects))
        squares = sum(np.square(each).sum(axis=(1, 2)) for each in scaled)
        return self.cells.sum(axis=1, dtype=float) + self.mains["log density"] - squares / 2

    def _step_term(self, guide: Guide, shifts: Floats, n: int, wide: Floats | float) -> None:
        """Given all else its groups are independent, so each accepts or refuses for itself."""
        effects, root, membership = self.effects, self.mains["root", n], self._rows.memberships[n]
        normals = guide.given_all[n].normals(shifts, effects, root)
        present = times(self.mains["inverse", n], effects[n])
        chains, width, levels = present.shape
        # Logarithms are most of the work, and far quicker in single precision. No error adds up.
        chances = self.rng.random((2 + width, chains, levels), np.float32)
        scale = np.where(chances[0] < wide, _WIDE, _USUAL)[:, None]
        below = chances[2:].swapaxes(0, 1)
        above = 1 - below
        scaled = normals.placed(scale * np.log(below / above))
        proposed = times(root, scaled)
        cells = self._rows.cells(self._given, [*effects[:n], proposed, *effects[n + 1 :]])
        # The log of the ratio of the proposal's densities, at the present effects and at the new ones.
        sizes = np.abs(normals.deviates(present), dtype=np.float32) / scale
        odds = (np.square(present) - np.square(scaled)) / 2 - sizes
        odds -= np.log(np.square(1 + np.exp(-sizes)) * below * above)
        moved = np.log(1 - chances[1]) < odds.sum(axis=1) + membership.sums(cells - self.cells)
        effects[n] = np.where(moved[:, None], proposed, effects[n])
        self.cells = np.where(membership.spread(moved), cells, self.cells)
        self.tallies[n].add(moved)

    def _step_mains(
        self, guide: Guide, deviates: dict[int, Floats], height: Floats, mains: Mains, proposed: Floats
    ) -> None:
        """The effects keep their deviates, and so follow. `height` is kept as each chain's log density."""
        effects, there = guide.placed(mains, deviates)
        cells = self._rows.cells(given := self._rows.given(mains), effects)
        there += cells.sum(axis=1, dtype=float)
        odds = (there - proposed) - (height - self._proposed)
        moved = (-self.rng.standard_exponential(len(odds)) < odds) & (there < np.inf)
        pairs = [
            (self.mains.table, mains.table), (self._proposed, proposed), (height, there),
            (self.cells, cells),
            *zip(self.effects, effects, strict=True),
            *((self._given.linear[key], values) for key, values in given.linear.items()),
            *((self._given.blocks[key].T, block.T) for key, block in given.blocks.items()),
        ]  # fmt: skip
        for chain in np.flatnonzero(moved).tolist():
            for kept, new in pairs:
                kept[chain] = new[chain]
        self.tallies[-1].add(moved)
