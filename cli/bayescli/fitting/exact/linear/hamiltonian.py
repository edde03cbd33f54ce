"""Hamiltonian Monte Carlo on a shrinking prior's scales and sigma.

With the coefficients integrated out there is no funnel. Gibbs steps would take too long to move
between few large coefficients and many small ones, which a path with momentum crosses.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt, Thinned
from bayescli.fitting.exact.linear.mixing import Mixing
from bayescli.fitting.exact.linear.priors import Priors, joined
from bayescli.fitting.exact.linear.shrinkage import Shrinkage
from bayescli.fitting.exact.linear.shrunk_rows import ShrunkRows
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.language.values import Floats
from bayescli.slicing import evenly_spaced

State = dict[str, Floats]

_PATH, _FEWEST_STEPS, _MOST_STEPS, _FIRST_STEP, _LONGEST_STEP = 5.0, 5, 40, 0.1, 0.8
_ACCEPTED, _LEAST_MOVING, _ADAPTING, _ROUNDS = 0.75, 0.15, 0.3, 4
# The share of the momentum that one path hands to the next (Horowitz 1991), so that short paths add up.
_PERSISTENCE = 0.75
# A refusal turns a chain back. With a slowly drifting threshold, refusals come together (Neal 2020).
_DRIFT = 0.1
# Some paths take short steps, which get into and out of narrow places.
_CAREFUL_SHARE, _CAREFUL = 0.1, 0.4
_FAR_SHARE = 0.25
_FAR_PATHS = ((0.4, 2), (0.9, 4))  # how far beyond that share, in the log of the sds; and how many more paths
_SUBSTEPS, _FIRST_COUNT = 2, 8
# Where the guide looks up sigma's prior: in logarithms, from the outcome's spread.
_SIGMA_GRID = np.linspace(-12, 2, 281)
_JUMPS, _JUMP = 3, (0.3, 2.0)  # after each path; and their sizes, in the log of the sds
# In the draws that were asked for: how far chains that have not yet mixed run on at a time, and in all.
_FURTHER, _LONGEST_RUN = 0.25, 6


class Hamiltonian:
    """A position has the prior's coordinates, and last the log of sigma over its estimate given those.

    A path's end is judged together with coefficients drawn there, so those not shrunk may have any priors.
    """

    def __init__(self, squares: Squares, wanted: Chains) -> None:
        self._wanted, self._rng = wanted, wanted.rng
        self._priors, self._rows = Priors(squares), ShrunkRows(squares)
        self._normal = squares.normal_priors
        self._prior = next(prior for prior in squares.priors if prior.shrinks)
        self._shrinkage = Shrinkage.of(self._prior, squares.count)
        self._log_sigmas = np.log(self._rows.spread) + _SIGMA_GRID
        self._sigma_heights = self._priors.log_prior(self._log_sigmas[:, None])
        self._sigma_slopes = np.gradient(self._sigma_heights, self._log_sigmas)
        sizes, self._rivals = self._rows.sizes, self._rows.rivals()
        start = np.append(self._shrinkage.start(len(sizes), 1 / sizes.sum(), self._rows.spread), 0)
        self._units = np.append(np.ones(len(start) - 1), (2 * self._rows.freedom) ** -0.5)
        positions = start + self._units * self._rng.uniform(-1, 1, (wanted.chains, len(start)))
        self._state = self._weighed(positions, self._slopes(positions))
        self._momenta, self._thresholds = np.zeros_like(positions), self._rng.uniform(-1, 1, wanted.chains)
        self._steps, self._count = np.full(wanted.chains, _FIRST_STEP), _FIRST_COUNT

    @np.errstate(all="ignore")
    def posterior(self, warmup: int) -> Thinned:
        self._warm_up(warmup)
        chains, draws, run = self._wanted.chains, self._wanted.draws, list[State]()
        length = draws
        while True:
            while len(run) < length:
                self._advance(_PERSISTENCE)
                self._linger()
                for _ in range(_JUMPS):
                    self._jump()
                self._swap()
                run.append(
                    {**self._state, "slopes": np.empty(0), "position": self._state["position"][:, :1].copy()}
                )
                self._wanted.progress(min(1, len(run) / draws))
            found = joined([run[n] for n in evenly_spaced(draws, length)])
            kept = {key: found[key][self._wanted.order] for key in ("position", "sigma", "b", "lp")}
            mixing = Mixing.of(np.column_stack([kept["sigma"], kept["b"]]).T.reshape(-1, chains, draws))
            # NUTS is far slower here, so the chains run on even if they look hopeless.
            if mixing.is_good or length >= _LONGEST_RUN * draws:
                break
            length += math.ceil(_FURTHER * length)
        self._priors.refuse_conflict(np.log(kept["sigma"][:1]), kept["b"])
        mixing.check()
        posterior = self._priors.posterior(
            np.log(kept["sigma"])[:, None], kept["b"], {}, kept["lp"].reshape(chains, -1)
        )
        recorded = {self._prior.key: self._shrinkage.recorded(kept["position"])}
        return Thinned(
            replace(posterior, log_priors={**posterior.log_priors, **recorded}), round(length / draws)
        )

    def _warm_up(self, warmup: int) -> None:
        """A coordinate's unit comes from how hard the rows pull on it. Each chain seeks a step of its own."""
        # The scales of large coefficients mix well anyway, so they can afford short steps.
        caution = np.where(np.arange(len(self._units)) < self._shrinkage.shared, 1, 3)
        for turn in range(_ROUNDS):
            slopes, log_steps, firsts = [], [], []
            for _ in range(warmup // _ROUNDS):
                self._steps *= np.exp(_ADAPTING * (self._advance(0) - _ACCEPTED) * (2 if turn == 0 else 1))
                self._steps = np.minimum(self._steps, _LONGEST_STEP)
                slopes.append(self._state["slopes"])
                log_steps.append(np.log(self._steps))
                firsts.append(self._state["position"][:, 0])
            if turn < _ROUNDS - 1:
                self._units = (1 + caution * np.var(slopes[len(slopes) // 3 :], axis=(0, 1))) ** -0.5
        self._steps[:] = step = np.exp(np.median(log_steps))
        self._far = np.quantile(firsts, 1 - _FAR_SHARE)
        self._count = max(_FEWEST_STEPS, round(_PATH / max(step, 1e-3)))
        if self._count > _MOST_STEPS or np.mean(np.diff(firsts, axis=0) != 0) < _LEAST_MOVING:
            raise InDoubt("too few of its paths were accepted")

    def _linger(self) -> None:
        """More paths for a chain that is far towards a sigma of 0, where it would otherwise stay for long.

        A path that leaves the region is refused, so each keeps the posterior within that region as it is.
        """
        for beyond, count in _FAR_PATHS:
            if len(chains := np.flatnonzero(self._state["position"][:, 0] > self._far + beyond)):
                for _ in range(count):
                    self._advance(_PERSISTENCE, chains, self._far + beyond)

    def _advance(self, persistence: float, chains: Any = slice(None), floor: float = -np.inf) -> Floats:
        """Gives each chain's chance of moving by the guide alone, which is all that shorter steps can raise.

        The slopes of the coefficients' own coordinates under the prior are cheap, so they get shorter steps.
        """
        rng, own = self._rng, slice(self._shrinkage.shared, -1)
        state = {key: values[chains] for key, values in self._state.items()}
        fresh = rng.standard_normal(state["position"].shape)
        first = persistence * self._momenta[chains] + math.sqrt(1 - persistence**2) * fresh
        shares = np.where(
            rng.random(len(first)) < _CAREFUL_SHARE, _CAREFUL, rng.uniform(0.85, 1.15, len(first))
        )
        step = (self._steps[chains] * shares)[:, None] * self._units
        short = step / _SUBSTEPS
        positions, momenta, slopes = state["position"].copy(), first.copy(), state["slopes"]
        for _ in range(self._count):
            momenta += step / 2 * slopes
            positions += short / 2 * momenta
            for left in reversed(range(_SUBSTEPS)):
                momenta[:, own] += short[:, own] * self._shrinkage.own_slopes(positions[:, own])
                positions += (short if left else short / 2) * momenta
            momenta += step / 2 * (slopes := self._slopes(positions))
        offered = self._weighed(positions, slopes)
        kinetic = (first**2 - momenta**2).sum(axis=1) / 2
        gains = np.where(positions[:, 0] > floor, offered["lp"] - state["lp"] + kinetic, -np.inf)
        thresholds = (self._thresholds[chains] + 1 + _DRIFT) % 2 - 1
        moves = np.abs(thresholds) < np.exp(gains)
        thresholds[moves] *= np.exp(-gains[moves])
        self._thresholds[chains], self._momenta[chains] = (
            thresholds,
            np.where(moves[:, None], momenta, -first),
        )
        self._state = {
            key: values.copy() for key, values in self._state.items()
        }  # the run holds the old ones
        for key, values in state.items():
            self._state[key][chains] = np.where(moves, offered[key].T, values.T).T
        return np.nan_to_num(np.exp(np.minimum(offered["guide"] - state["guide"] + kinetic, 0)))

    def _jump(self) -> None:
        """Multiplies all the variances alike, which paths are slow to do where the fit is nearly exact.

        There sigma has a long tail towards 0. A jump is tried only if both of its ends are far on that side.
        """
        rng, state = self._rng, self._state
        sizes = rng.choice([-1, 1], len(state["lp"])) * rng.uniform(*_JUMP, len(state["lp"]))
        positions = state["position"].copy()
        positions[:, : self._shrinkage.shared] += np.outer(sizes, self._shrinkage.scaling)
        for chain in np.flatnonzero(
            np.minimum(positions[:, 0], state["position"][:, 0]) > self._far
        ).tolist():
            self._offer(chain, positions[chain])

    def _swap(self) -> None:
        """Two columns that are alike trade their scales. With a strong effect each has a mode of its own.

        No path crosses between those, and all chains may begin in one. Pairs are picked by their variances.
        """

        def chances(position: Floats) -> Floats:
            found = self._shrinkage.variances(position[None, :-1])[0, self._rivals].sum(axis=1)
            return found / found.sum()

        for chain, here in enumerate(self._state["position"] if len(self._rivals) else ()):
            pair = self._rng.choice(len(self._rivals), p=(forth := chances(here)))
            there, places = here.copy(), self._shrinkage.shared + self._rivals[pair]
            there[places] = here[places[::-1]]
            self._offer(chain, there, np.log(chances(there)[pair] / forth[pair]))

    def _offer(self, chain: int, position: Floats, log_odds_back: float = 0.0) -> None:
        """`log_odds_back` compares the chance of proposing the way back with that of this way."""
        offered = self._weighed(position[None], np.zeros((1, 1)))
        if offered["lp"][0] + log_odds_back + self._rng.standard_exponential() > self._state["lp"][chain]:
            offered["slopes"] = self._slopes(offered["position"])
            for key, values in offered.items():
                self._state[key][chain] = values[0]

    def _slopes(self, positions: Floats) -> Floats:
        """They take the priors of the other coefficients to be flat."""
        scales, ratios, freedom = positions[:, :-1], np.exp(positions[:, -1]), self._rows.freedom
        lengths, along, squares = self._rows.pulls(variances := self._shrinkage.variances(scales))
        sigma = ratios * np.sqrt(squares / freedom)
        in_log_sigma = np.interp(np.log(sigma), self._log_sigmas, self._sigma_slopes) - freedom
        in_log_sigma += self._shrinkage.sigma_slope(scales, sigma)
        found = self._shrinkage.slopes(
            scales, variances, sigma, -(lengths + in_log_sigma[:, None] * along) / 2
        )
        return np.column_stack([found, in_log_sigma + freedom / ratios**2])

    def _weighed(self, positions: Floats, slopes: Floats) -> State:
        """`guide` is the log density that the slopes follow."""
        scales, (means, precisions) = positions[:, :-1], self._normal
        pairs = zip(self._shrinkage.variances(scales), np.exp(positions[:, -1]), strict=True)
        drawn = [self._rows.draw(*pair, self._rng) for pair in pairs]
        lp, sigma, b = map(np.array, zip(*drawn, strict=True))
        lp += self._shrinkage.log_prior(scales, sigma)
        guide = lp + np.interp(np.log(sigma), self._log_sigmas, self._sigma_heights)
        lp += self._priors.log_prior(np.log(sigma)[:, None], b) - (b - means) ** 2 @ precisions / 2
        lp = np.where(np.isfinite(lp + slopes.sum(axis=1)), lp, -np.inf)
        return {"position": positions, "slopes": slopes, "sigma": sigma, "b": b, "lp": lp, "guide": guide}
