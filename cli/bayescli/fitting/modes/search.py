"""The modes of a built program: climbs from many starts, ranked by the mass that each mode holds."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from bayescli.component import Move
from bayescli.families.mixture.family import Mixture
from bayescli.fitting.modes.group_scan import other_effects
from bayescli.fitting.modes.profile_scan import ProfileScan, across_priors
from bayescli.fitting.modes.starts import Starts
from bayescli.fitting.target import Target
from bayescli.fitting.tuning.metric import log_volume
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, GaussianBlock

_PRIOR_STARTS, _MOST_SWEEPS = 24, 4
_MOST_WEIGHED = 12
_LEAST_SHARE = 0.01
# In log density. Chains cross a shallower valley freely.
_VALLEY = 2.0
_BETWEEN = (0.5, 0.25, 0.75, 0.1, 0.9)


@immutable(eq=False)
class Mode:
    """`share` is of the mass of all the modes that are kept, by Laplace's approximation."""

    position: Floats
    share: float = 1.0


class Search:
    """Keeps the peaks that valleys keep apart, the highest first."""

    def __init__(self, target: Target, first: Floats, rng: np.random.Generator) -> None:
        self._target, self._starts = target, Starts(target.model, rng)
        self._peaks, self._best = [(target.height(first), first)], target.point(first)

    def from_other_starts(self) -> "Search":
        self._climb(self._starts.moves(self._best))
        model = self._target.model
        # Only then can a group's own rows leave its effect with several peaks.
        heavy = any(outcome.family.tails == "power" for outcome in model.outcomes)
        for groups in (each for each in model.groups if each.separable and (model.nonlinear or heavy)):
            for column in range(groups.effects.width):
                for start in other_effects(model, groups, column, self._best):
                    self._climb([partial(_instead, start)], groups.effects)
        return self

    def across_the_priors(self) -> "Search":
        """For a nonlinear formula. A few climbs that all end at one peak settle it."""
        starts = self._starts
        self._climb(map(starts.to_coefficients, across_priors(starts.model, _PRIOR_STARTS, starts.rng).T))
        for _ in range(_MOST_SWEEPS * (len(self._peaks) > 1)):
            before = self._peaks[0][0]
            for own in (own for own in starts.thinned.by_outcome if own.nonlinear):
                for places in ProfileScan(own, self._best, starts.rng).scans:
                    peaks = ProfileScan(own, self._best, starts.rng).peaks(places)
                    self._climb(map(starts.to_coefficients, peaks))
            if self.from_other_starts()._peaks[0][0] < before + 1:
                return self
        return self.from_other_starts()

    def modes(self) -> list[Mode]:
        """Those that hold enough of the mass to matter, the heaviest first."""
        peaks = self._peaks
        if len(peaks) > 1:
            peaks = (
                list(islice((each for each in peaks if not self._is_spike(each[1])), _MOST_WEIGHED))
                or peaks[:1]
            )
        if len(peaks) == 1:
            return [Mode(peaks[0][1])]
        masses = np.array([height + log_volume(self._target, peak) for height, peak in peaks])
        shares = np.exp(masses - np.logaddexp.reduce(masses))
        kept = [n for n in np.argsort(-shares) if shares[n] >= _LEAST_SHARE]
        return [Mode(peaks[n][1], shares[n] / shares[kept].sum()) for n in kept]

    def _is_spike(self, peak: Floats) -> bool:
        """On tied values. Its height comes from taking rounded numbers as exact."""
        return any(
            family.collapsed(
                own.outcome.sample(own.rows.observed, 0.0),
                own.values_on(own.centred, self._target.point(peak)),
            )
            for own in self._target.model.by_outcome
            if isinstance(family := own.outcome.family, Mixture)
        )

    def _climb(self, moves: Iterable[Move], exact: GaussianBlock | None = None) -> None:
        for move in moves:
            # A start may lie where the model is undefined.
            with suppress(RuntimeError, np.linalg.LinAlgError):
                self._keep(self._target.climb(self._target.position(move(self._best), exact), roughly=True))

    def _keep(self, peak: Floats) -> None:
        if (height := self._target.height(peak)) == -np.inf:
            return
        joined = [pair for pair in self._peaks if are_joined(self._target, (height, peak), pair)]
        if any(height < other + 0.01 for other, _ in joined):
            return
        apart = [pair for pair in self._peaks if not any(pair is each for each in joined)]
        self._peaks = sorted([*apart, (height, peak)], key=lambda pair: -pair[0])
        if self._peaks[0][1] is peak:
            self._best = self._target.point(peak)


def are_joined(target: Target, first: tuple[float, Floats], second: tuple[float, Floats]) -> bool:
    """Whether no valley lies between two positions. Each comes after its height."""
    floor = min(first[0], second[0]) - _VALLEY
    return all(target.height(first[1] + t * (second[1] - first[1])) > floor for t in _BETWEEN)


def _instead(start: Blocks, _: Blocks) -> Blocks:
    return start
