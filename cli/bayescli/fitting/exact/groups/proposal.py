"""Proposals for all the main parameters at once, which do not depend on where a chain is."""

from dataclasses import replace

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask

HEAVY, LIGHT = 5.0, 25.0  # degrees of freedom
_NARROWEST, _WIDEST = 0.3, 10.0
_DRAWS_FOR_A_SCALE = 20  # so many count for as much as the covariance that it already has
_SHARES, _NORMAL_RANGE = (0.07, 0.5, 0.93), 2.95
_NEAR_ZERO = 3.5  # in sds


@immutable(eq=False)
class SplitT:
    """Independent t distributions with their modes at 0, and a scale for each side."""

    left: Floats
    right: Floats
    freedom: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        sizes = np.abs(rng.standard_t(self.freedom, (count, len(self.freedom))))
        rises = rng.random(sizes.shape) * (self.left + self.right) < self.right
        return sizes * np.where(rises, self.right, -self.left)

    def log_densities(self, values: Floats) -> Floats:
        sizes = values / np.where(values > 0, self.right, self.left)
        return np.log1p(sizes**2 / self.freedom) * (self.freedom + 1) / -2


@immutable(eq=False)
class Scales:
    """For all that is no location: `centre + root @ innovations`, one coordinate after another.

    The log of an sd that may be 0 has a long shelf. So those that are `folded` are drawn as
    asinh(exp(position - anchor)), which is like the sd itself near 0, and is mirrored there.
    """

    anchor: Floats
    folded: Mask
    centre: Floats
    root: Floats
    innovations: SplitT

    @classmethod
    def around(cls, anchor: Floats, covariance: Floats, folded: Mask) -> "Scales":
        root, ones = (
            np.linalg.cholesky(covariance) * np.where(folded, 0.5**0.5, 1)[:, None],
            np.ones(len(anchor)),
        )
        return cls(anchor, folded, np.arcsinh(1) * folded, root, SplitT(1.1 * ones, 1.1 * ones, HEAVY * ones))

    def placed(self, innovations: Floats) -> Floats:
        innovations = innovations.copy()
        for n in np.flatnonzero(self.folded):
            innovations[:, n] -= (
                2 * np.minimum(self.centre[n] + innovations @ self.root[n], 0) / self.root[n, n]
            )
        values = self.centre + innovations @ self.root.T
        values[:, self.folded] = np.log(np.sinh(values[:, self.folded]))
        return self.anchor + values

    def log_density(self, positions: Floats) -> Floats:
        values, density = self._values(positions), self.innovations.log_densities
        innovations = np.linalg.solve(self.root, (values - self.centre).T).T
        mirrored = np.where(self.folded, density(innovations - 2 * values / np.diag(self.root)), -np.inf)
        jacobian = np.log(np.tanh(values[:, self.folded])).sum(axis=1)
        return np.logaddexp(density(innovations), mirrored).sum(axis=1) + jacobian

    def fitted_to(self, positions: Floats, widening: float) -> "Scales":
        values, count = self._values(positions), len(self.centre)
        weight = len(values) / (len(values) + _DRAWS_FOR_A_SCALE * count)
        moved = values - values.mean(axis=0)
        root = np.linalg.cholesky(
            weight * moved.T @ moved / len(moved) + (1 - weight) * self.root @ self.root.T
        )
        low, middle, high = np.quantile(np.linalg.solve(root, values.T), _SHARES, axis=1)
        spread = np.maximum((high - low) / _NORMAL_RANGE, 0.6)
        # Bowley's skewness of a split normal at those shares is about half this. A little may be chance.
        skew = np.clip(2 * (high + low - 2 * middle) / (_NORMAL_RANGE * spread), -0.6, 0.6)
        skew = np.sign(skew) * np.maximum(np.abs(skew) - 0.1, 0)
        left, right = 0.95 * widening * spread * (1 - skew), 0.95 * widening * spread * (1 + skew)
        is_near_zero = self.folded & (values.mean(axis=0) < _NEAR_ZERO * values.std(axis=0))
        freedom = np.where((skew == 0) & (widening == 1), 1.4 * HEAVY, HEAVY)
        innovations = SplitT(np.where(is_near_zero, np.maximum(left, right), left), right, freedom)
        return replace(
            self, centre=root @ (middle - 1.25 * skew * spread), root=root, innovations=innovations
        )

    def _values(self, positions: Floats) -> Floats:
        values = positions - self.anchor
        values[:, self.folded] = np.arcsinh(np.exp(values[:, self.folded]))
        return values


@immutable(eq=False)
class Locations:
    """For coefficients and thresholds, given how far the scales have `moved` from their anchor.

    The centre follows those by `slopes`, which level off at their `reach`. The whitened covariance grows by
    each of `shares` as the variance of one column of effects does, whose log sd follows them by `log_sds`:
    with few groups, that is a funnel.
    """

    centre: Floats
    root: Floats
    innovations: SplitT
    slopes: Floats
    reach: Floats
    log_sds: Floats
    shares: Floats

    def placed(self, innovations: Floats, moved: Floats) -> Floats:
        centres, widening = self._given(moved)
        return centres + (widening @ innovations[..., None])[..., 0] @ self.root.T

    def log_density(self, positions: Floats, moved: Floats) -> Floats:
        centres, widening = self._given(moved)
        whitened = np.linalg.solve(self.root, (positions - centres).T).T
        densities = self.innovations.log_densities(np.linalg.solve(widening, whitened[..., None])[..., 0])
        return (densities - np.log(np.diagonal(widening, axis1=1, axis2=2))).sum(axis=1)

    def _given(self, moved: Floats) -> tuple[Floats, Floats]:
        centres = self.centre + (self.reach * np.tanh(moved / self.reach)) @ self.slopes.T
        growth = np.exp(2 * np.clip(moved @ self.log_sds.T, np.log(_NARROWEST), np.log(_WIDEST))) - 1
        return centres, np.linalg.cholesky(np.eye(len(self.centre)) + np.tensordot(growth, self.shares, 1))


@immutable(eq=False)
class Proposal:
    """`order` has the places of the scales in a position, and then those of the locations."""

    scales: Scales
    locations: Locations
    order: Indices

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.placed(*(each.innovations.draw(count, rng) for each in (self.scales, self.locations)))

    def placed(self, for_scales: Floats, for_locations: Floats) -> Floats:
        scales = self.scales.placed(for_scales)
        locations = self.locations.placed(for_locations, scales - self.scales.anchor)
        return np.hstack([scales, locations])[:, np.argsort(self.order)]

    def log_density(self, positions: Floats) -> Floats:
        scales, locations = self.split(positions[:, self.order])
        return self.scales.log_density(scales) + self.locations.log_density(
            locations, scales - self.scales.anchor
        )

    def split(self, ordered: Floats) -> list[Floats]:
        return np.hsplit(ordered, [len(self.scales.centre)])

    def fitted_to(self, positions: Floats, widening: float = 1.0) -> "Proposal":
        """With the scales as they are in these draws, which are shaped (draws, chains, size)."""
        scales, _ = self.split(np.concatenate(positions)[:, self.order])
        return replace(self, scales=self.scales.fitted_to(scales, widening))
