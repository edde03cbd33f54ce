"""Fits the guide and the proposal to the posterior, from the states of a few chains."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.groups.guide import Guide, guide_for
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.proposal import HEAVY, LIGHT, Locations, Proposal, Scales, SplitT
from bayescli.fitting.exact.groups.slices import Slices
from bayescli.fitting.exact.groups.translations import nestings
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.tuning.approximation import Approximation, Approximator, inverse_root
from bayescli.fitting.tuning.effect_equations import EffectEquations
from bayescli.language.values import Floats

_NUDGE = 1e-4
# On the unconstrained scale, for all but the coefficients: the first guess at an sd, and the most.
_FIRST_SD, _WIDEST_SD = 0.1, 1.0
_FLATTEST = 0.1
_FAR, _SKEWED = 2.5, 1.15
# A scale's pull on the rest is taken as linear within about this many of its sds, and levels off beyond.
_REACH, _NO_LIMIT = 3.0, 1e6


class Fitter:
    """Keeps the latest normal approximation to the main parameters: its `centre` and its `covariance`."""

    def __init__(self, parameters: MainParameters, approximator: Approximator, centre: Floats) -> None:
        self.parameters, self.approximator, self.model = parameters, approximator, parameters.model
        self._nested = set(nestings(self.model))
        self.centre, self.covariance = centre, _FIRST_SD**2 * np.eye(len(centre))
        nudged = self._nudged()
        rates = {
            key: self._rates(nudged, key) for key in self.model.layout if ("block", key) in nudged.places
        }
        sds = {effects.key("sd") for effects in self.model.effects}

        def moving(keys: Sequence[str]) -> np.ndarray:
            return sum((np.abs(rates[key]).sum(axis=0) for key in keys), np.zeros(len(centre))) > 0

        self._free = np.flatnonzero([prior.free for prior in self.model.b.priors])
        self._is_coefficient = self._rates(nudged, "b")[self._free].any(axis=0)
        self._is_location = self._is_coefficient | moving(list(approximator.intercept_blocks))
        self._of_families = np.flatnonzero(moving([key for key in rates if key not in ("b", *sds)]))
        places = self.model.coefficients.places
        others = [n for key, own in self.model.predictors.items() if own.role != "mean" for n in places[key]]
        is_dispersion = np.isin(range(len(centre)), self._of_families) & ~self._is_location
        self._weighing = np.flatnonzero(is_dispersion | self._rates(nudged, "b")[others].any(axis=0))

    def guide(self, approximation: Approximation) -> Guide:
        """From one at the centre."""
        equations, point, nudged = approximation.equations, approximation.point, self._nudged()
        assert equations
        pulls = [equations.slope + equations.curvature @ self.approximator.effect_values(point)[:, 0]]
        if self._of_families.size:
            here, *there = (
                self._equations(approximation, nudged, row).slope for row in (0, *self._of_families + 1)
            )
            pulls += [(slope - here) / _NUDGE for slope in there]
        solved, count = equations.solve(np.column_stack(pulls)), len(point["b"])
        self._follows = -approximation.response[:, :count] @ self._rates(nudged, "b")
        self._follows[:, self._of_families] += solved[:, 1:]
        self._take_coefficients(approximation, self._rates(nudged, "b"))
        reach = np.sqrt(np.diag(self.covariance)) * np.where(self._is_location, _NO_LIMIT, _REACH)
        paths = np.column_stack([solved[:, 0], self._follows])
        return guide_for(
            equations, paths, self._growths(approximation, nudged), self._nested, self.centre, reach
        )

    def newton(self, slices: Slices) -> tuple[Floats, float]:
        """Measures the covariance by differences of one sd. Gives the step to the mode, and its gain."""
        axes, size = self._axes, len(self.centre)
        for _ in range(4):
            heights = slices.in_each(self.centre + np.vstack([np.zeros(size), axes.T, -axes.T]))
            here, up, down = heights[0], heights[1 : size + 1], heights[size + 1 :]
            drops = 2 * here - up - down
            if not (steep := ~(drops.mean(axis=1) < 50)).any():
                break
            axes = axes * np.where(steep, np.fmax(drops.mean(axis=1) ** -0.5, 0.03), 1)
        else:
            raise InDoubt("the posterior is too steep near its mode")
        curvature = np.diag(drops.mean(axis=1))
        # Among the coefficients, the approximation has already given it.
        others = size - self._is_coefficient.sum()
        if pairs := [pair for pair in combinations(range(size), 2) if pair[0] < others]:
            first, second = np.transpose(pairs)
            steps, chain = (axes[:, first] + axes[:, second]).T, np.arange(len(pairs)) % slices.chains
            both = 2 * here[chain] - slices.in_turn(self.centre + steps) - slices.in_turn(self.centre - steps)
            crossed = (both - drops[first, chain] - drops[second, chain]) / 2
            curvature[first, second] = curvature[second, first] = np.where(np.isfinite(crossed), crossed, 0)
        values, vectors = np.linalg.eigh(curvature)
        inverse = (vectors / np.maximum(np.abs(values), _FLATTEST)) @ vectors.T
        slope = (up - down).mean(axis=1) / 2
        self.covariance = axes @ inverse @ axes.T
        return axes @ inverse @ slope, float(slope @ inverse @ slope) / 2

    def climb(self, slices: Slices, step: Floats) -> None:
        """Takes the best of a few lengths of it."""
        step = step / max(1, np.abs(step[~self._is_coefficient]).max(initial=0) / _WIDEST_SD)
        tried = self.centre + np.outer([1.5, 1, 0.5, 0.15], step)
        self.centre = tried[slices.in_each(tried).mean(axis=1).argmax()]

    def proposal(self, step: Floats) -> Proposal:
        """Of Newton's `step`, only the locations take what is theirs at the centre's scales."""
        locations, scales = np.flatnonzero(self._is_location), np.flatnonzero(~self._is_location)
        of_scales, crossed = (
            self.covariance[np.ix_(scales, scales)],
            self.covariance[np.ix_(scales, locations)],
        )
        slopes = np.linalg.solve(of_scales, crossed).T
        root = inverse_root(np.linalg.inv(self.covariance)[np.ix_(locations, locations)])
        centre = (self.centre + step)[locations] - slopes @ step[scales]
        nudged, log_sds, shares, first = self._nudged(), [], [], 0
        for n, effects in enumerate(self.model.effects):
            follows = self._follows[first : (first := first + effects.size), locations] @ root
            scaled = np.tensordot(
                nudged["inverse", n][0], follows.reshape(effects.width, effects.levels, -1), 1
            )
            shares.append(scaled.mT @ scaled)
            log_sds.append(self._rates(nudged, key := effects.key("sd")) / nudged["block", key][0, :, None])
        stacked = np.concatenate(shares)
        stacked /= np.linalg.eigvalsh(stacked.sum(axis=0)).max(initial=1)
        ones, reach = np.ones(len(locations)), _REACH * np.sqrt(np.diag(of_scales))
        rates = np.vstack(log_sds)[:, scales]
        return Proposal(
            Scales.around(self.centre[scales], of_scales, np.abs(rates).sum(axis=0) > 0),
            Locations(centre, root, SplitT(ones, ones, LIGHT * ones), slopes, reach, rates, stacked),
            np.append(scales, locations),
        )

    def _growths(self, approximation: Approximation, nudged: Mains) -> Floats:
        """How the log of what the rows say of each term follows a parameter such as a dispersion."""
        growths = np.zeros((len(self.model.effects), 1 + len(self.centre)))

        def log_info(row: int, moves: Floats | float) -> Floats:
            equations = self._equations(approximation, nudged, row, moves)
            info = equations.curvature.diagonal()
            return np.array(
                [
                    np.log(info[own].reshape(e.width, -1).sum(axis=1)).mean()
                    for e, own in equations.slices.items()
                ]
            )

        if self._weighing.size:
            here = log_info(0, 0.0)
            for place in self._weighing.tolist():
                growths[:, 1 + place] = (
                    log_info(1 + place, _NUDGE * self._follows[:, [place]]) - here
                ) / _NUDGE
        return np.where(np.isfinite(growths), growths, 0)

    def _equations(
        self, approximation: Approximation, nudged: Mains, row: int, moves: Floats | float = 0.0
    ) -> EffectEquations:
        """At one row of `nudged`, with the approximation's effects moved so far."""
        assert approximation.equations
        effects = self.approximator.effect_values(approximation.point) + moves
        by_term = [effects[own].T for own in approximation.equations.slices.values()]
        derivatives = self.approximator.likelihood.derivatives(
            nudged.take([row]).point(self.parameters, 0, by_term)
        )
        return replace(approximation.equations, derivatives=derivatives)

    @property
    def _axes(self) -> Floats:
        """A root of the covariance. The coefficients' columns come last, and move nothing else."""
        order = np.argsort(self._is_coefficient, kind="stable")
        axes = np.linalg.cholesky(self.covariance[np.ix_(order, order)])[np.argsort(order)]
        return axes / np.abs(axes[~self._is_coefficient] / _WIDEST_SD).max(axis=0, initial=1)

    def _take_coefficients(self, approximation: Approximation, rates: Floats) -> None:
        """Their covariance given the other parameters."""
        own, rates = np.flatnonzero(self._is_coefficient), rates[self._free][:, self._is_coefficient]
        axes = self._axes
        precision = rates.T @ approximation.precision[np.ix_(self._free, self._free)] @ rates
        axes[own, len(axes) - len(own) :] = inverse_root(precision)
        self.covariance = axes @ axes.T

    def _nudged(self) -> Mains:
        """The centre, and a small step from it along each coordinate."""
        return Mains.at(
            self.parameters, self.centre + _NUDGE * np.eye(len(self.centre) + 1, len(self.centre), -1)
        )

    def _rates(self, nudged: Mains, key: str) -> Floats:
        """Of a block, shaped (its parameters, coordinates)."""
        if ("block", key) not in nudged.places:
            return np.empty((0, len(self.centre)))
        return (nudged["block", key][1:] - nudged["block", key][0]).T / _NUDGE


def with_skewed_locations(proposal: Proposal, slices: Slices) -> Proposal:
    """Each side of each gets the scale of a normal that falls as far, as the posterior does a few sds out."""
    size = len(proposal.locations.centre)
    steps = _FAR * np.vstack([np.zeros(size), -np.eye(size), np.eye(size)])
    positions = proposal.placed(np.zeros((len(steps), len(proposal.scales.centre))), steps)
    heights = slices.in_each(positions).mean(axis=1)
    left, right = (_FAR / np.sqrt(2 * np.clip(heights[0] - heights[1:], 0.5, 10))).reshape(2, size)
    skewed = np.maximum(left, right) > _SKEWED * np.minimum(np.minimum(left, right), 1)
    left, right = (np.where(skewed, side, 1) for side in (left, right))
    innovations = SplitT(left, right, np.where(skewed, HEAVY, LIGHT))
    return replace(proposal, locations=replace(proposal.locations, innovations=innovations))
